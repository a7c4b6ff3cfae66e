// ending HOW: runs 100 kernels to their end, then ends in the given way.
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
  if (how == "kill") {
    endless<<<dim3(65535, 65535, 1000), 64>>>();
    // A fatal signal gives no warning, so the last moments before it are not promised.
    sleep(1);
    raise(SIGKILL);
  }
  if (how == "atexit") {
    atexit([] {
      late<<<1, 64>>>();
      CHECK(hipDeviceSynchronize());
    });
  }
  return 3;
}
