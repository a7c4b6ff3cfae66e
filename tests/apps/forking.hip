// Forks 300 short-lived children, as a data loader does, while four threads launch 5,000 kernels
// each.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "check.h"

__global__ void work() {}

int main() {
  CHECK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  std::vector<std::thread> threads;
  for (int k = 1; k <= 4; k++) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    threads.emplace_back([=] {
      for (int i = 0; i < 5000; i++) work<<<1 + i % 97, 64 * k, 0, stream>>>();
      CHECK(hipStreamSynchronize(stream));
    });
  }
  for (int i = 0; i < 300; i++) {
    if (!fork()) {
      if (i % 10 == 0) execlp("true", "true", nullptr);
      _exit(0);
    }
    int status;
    if (wait(&status) < 0 || status) return 1;
  }
  for (auto& thread : threads) thread.join();
}
