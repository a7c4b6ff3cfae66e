// regions [unpaused]: two regions, each of two kernels with 50 ms between them. Before each region
// come a kernel and a second of sleep. Recording is resumed only for the regions, unless there is
// an argument.
#include <unistd.h>

#include "check.h"

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();
extern "C" __attribute__((weak)) int roctxProfilerPause(uint64_t);
extern "C" __attribute__((weak)) int roctxProfilerResume(uint64_t);

__global__ void work(int* out) { *out = threadIdx.x; }

int main(int count, char**) {
  int* out;
  CHECK(hipMalloc(&out, sizeof(int)));
  for (const char* region : {"region#0", "region#1"}) {
    work<<<1, 64>>>(out);
    CHECK(hipDeviceSynchronize());
    sleep(1);
    if (count == 1) roctxProfilerResume(0);
    roctxRangePushA(region);
    work<<<1, 64>>>(out);
    CHECK(hipDeviceSynchronize());
    usleep(50'000);
    work<<<1, 64>>>(out);
    roctxRangePop();
    if (count == 1) roctxProfilerPause(0);
  }
  CHECK(hipDeviceSynchronize());
}
