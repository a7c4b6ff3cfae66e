// markers ROCTX_LIBRARY: every kind of marker, with awkward texts, around kernels of 1 to 6
// workgroups.
#include <dlfcn.h>

#include <string>
#include <thread>

#include "check.h"

#define WEAK extern "C" __attribute__((weak))
WEAK void roctxMarkA(const char*);
WEAK int roctxRangePushA(const char*);
WEAK int roctxRangePop();
WEAK uint64_t roctxRangeStartA(const char*);
WEAK void roctxRangeStop(uint64_t);
WEAK int roctxProfilerPause(uint64_t);
WEAK int roctxProfilerResume(uint64_t);

__global__ void work() {}

int main(int, char** argv) {
  REQUIRE(dlopen(argv[1], RTLD_NOW));
  roctxMarkA("before the runtime");
  roctxRangePushA("say \"a,b\"\nnext'); DROP TABLE x; --");
  work<<<1, 64>>>();
  roctxRangePushA("bad \xff byte");
  work<<<2, 64>>>();
  roctxRangePop();
  work<<<3, 64>>>();
  roctxRangePop();
  roctxMarkA(std::string(1 << 16, 'x').c_str());
  uint64_t range = roctxRangeStartA("across threads");
  std::thread([&] { roctxRangeStop(range); }).join();
  roctxProfilerPause(0);
  roctxMarkA("unseen");
  work<<<4, 64>>>();
  roctxProfilerResume(0);
  work<<<5, 64>>>();
  roctxProfilerPause(0);
  work<<<6, 64>>>();
  CHECK(hipDeviceSynchronize());
}
