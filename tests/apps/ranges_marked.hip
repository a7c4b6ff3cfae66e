// ranges_marked TEXT...: one kernel inside a ROCTx range of each text.
#include "check.h"

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();

__global__ void work() {}

int main(int count, char** argv) {
  CHECK(hipFree(nullptr));
  for (int i = 1; i < count; i++) {
    roctxRangePushA(argv[i]);
    work<<<1, 64>>>();
    roctxRangePop();
  }
  CHECK(hipDeviceSynchronize());
}
