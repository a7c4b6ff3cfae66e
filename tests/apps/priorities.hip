// priorities [restore]: a kernel on a stream of each priority and on one with a CU mask, told apart
// by their grids. With "restore", the stand-in for ROCm 10 puts ROCr's own entries back into its
// tables after the first kernel.
#include <dlfcn.h>

#include "check.h"

__global__ void work() {}

static void run(hipStream_t stream, int workgroups) {
  work<<<workgroups, 64, 0, stream>>>();
  CHECK(hipStreamSynchronize(stream));
}

int main(int argc, char**) {
  run(nullptr, 1);
  if (argc > 1) ((void (*)())dlsym(RTLD_DEFAULT, "rocm10_restore_tables"))();
  int lowest, highest;
  CHECK(hipDeviceGetStreamPriorityRange(&lowest, &highest));
  hipStream_t low, high, masked;
  const unsigned mask[] = {0xff00ff, 0xf};
  CHECK(hipStreamCreateWithPriority(&low, 0, lowest));
  CHECK(hipStreamCreateWithPriority(&high, 0, highest));
  CHECK(hipExtStreamCreateWithCUMask(&masked, 2, mask));
  run(low, 2);
  run(high, 3);
  run(masked, 4);
  for (hipStream_t stream : {low, high, masked}) CHECK(hipStreamDestroy(stream));
}
