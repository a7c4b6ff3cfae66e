// One stream waits for a value that another writes after a kernel that is launched later.
#include "check.h"

__global__ void waiter() {}
__global__ void releaser() {}

int main() {
  hipStream_t first, second;
  uint32_t* flag;
  CHECK(hipStreamCreate(&first));
  CHECK(hipStreamCreate(&second));
  CHECK(hipHostMalloc(&flag, sizeof *flag));
  *flag = 0;
  CHECK(hipStreamWaitValue32(first, flag, 1, hipStreamWaitValueEq, ~0u));
  waiter<<<3, 64, 0, first>>>();
  releaser<<<5, 64, 0, second>>>();
  CHECK(hipStreamWriteValue32(second, flag, 1, 0));
  CHECK(hipDeviceSynchronize());
}
