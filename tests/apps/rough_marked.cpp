// Throws through ROCr, then forks again and again while another thread makes ranges.
#include <hsa/hsa.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>

extern "C" {
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
void roctxRangeStop(uint64_t);
}

void make_ranges() {
  roctxRangePushA("pushed");
  roctxRangeStop(roctxRangeStartA("started"));
  roctxRangePop();
}

int main() {
  hsa_init();
  try {
    hsa_iterate_agents([](hsa_agent_t, void*) -> hsa_status_t { throw 7; }, nullptr);
    return 1;
  } catch (int) {
  }
  make_ranges();
  std::atomic<bool> done{false};
  std::thread other([&] {
    for (int round = 1; !done; round++) round % 100 ? make_ranges() : void(usleep(200));
  });
  for (int child = 0; child < 200; child++) {
    if (fork() == 0) {
      alarm(20);
      make_ranges();
      _exit(0);
    }
    int status;
    if (wait(&status) < 0 || status != 0) _exit(2);
  }
  done = true;
  other.join();
}
