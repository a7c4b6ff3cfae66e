// Pauses the profiler until it has done so once with a kernel still running. Prints the attempts.
#include "check.h"

extern "C" __attribute__((weak)) int roctxProfilerPause(uint64_t);
extern "C" __attribute__((weak)) int roctxProfilerResume(uint64_t);
extern "C" void roctxMarkA(const char*);

__global__ void lasting() {}
__global__ void unseen() {}
__global__ void resumed() {}

int main() {
  hipStream_t first, second;
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  int attempts = 0;
  for (bool was_running = false; !was_running; attempts++) {
    roctxMarkA("attempt");
    lasting<<<dim3(1000000, 100), 64, 0, first>>>();
    roctxProfilerPause(0);
    was_running = hipStreamQuery(first) == hipErrorNotReady;
    unseen<<<2, 64, 0, second>>>();
    unseen<<<2, 64, 0, first>>>();
    CHECK(hipDeviceSynchronize());
    roctxProfilerResume(0);
    resumed<<<3, 64, 0, second>>>();
    CHECK(hipDeviceSynchronize());
  }
  printf("%d", attempts);
}
