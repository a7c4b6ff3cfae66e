// ending HOW: runs 100 kernels to their end, then ends in the given way. A process that is to die
// leaves a kernel running. If it does not kill itself, it makes "ready-PID" and waits.
#include <signal.h>
#include <unistd.h>

#include <string>

#include "check.h"

__global__ void early() {}
__global__ void endless() {}
__global__ void late() {}

int main(int, char** argv) {
  std::string how = argv[1];
  for (int i = 0; i < 100; i++) early<<<1 + i, 64>>>();
  CHECK(hipDeviceSynchronize());
  if (how == "_exit") _exit(7);
  if (how == "exec") execlp("true", "true", nullptr);
  if (how == "idle") usleep(500'000), raise(SIGKILL);
  if (how == "reraise") {
    signal(SIGTERM, [](int number) {
      signal(number, SIG_DFL);
      (void)!write(1, "cleaned up\n", 11);
      raise(number);
    });
  }
  if (how == "stubborn") signal(SIGTERM, SIG_IGN);
  if (how != "return" && how != "atexit") {
    endless<<<dim3(65535, 65535, 1000), 64>>>();
    // A fatal signal gives no warning, so the last moments before it are not promised.
    usleep(500'000);
    if (how == "kill") raise(SIGKILL);
    if (how == "abort") abort();
    if (how == "segv") *(volatile int*)nullptr = 1;
    fclose(fopen(("ready-" + std::to_string(getpid())).c_str(), "w"));
    for (;;) pause();
  }
  if (how == "atexit") {
    atexit([] {
      late<<<1, 64>>>();
      CHECK(hipDeviceSynchronize());
    });
  }
  return 3;
}
