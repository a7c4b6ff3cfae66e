// A kernel on GPU 0 spins until a later one on GPU 1 has run, as those of a collective do.
#include "check.h"

__global__ void first() {}
__global__ void second() {}

int main() {
  uint32_t* flag;
  hipStream_t streams[2];
  CHECK(hipHostMalloc(&flag, sizeof *flag));
  *flag = 0;
  for (int gpu = 0; gpu < 2; gpu++) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipStreamCreate(&streams[gpu]));
  }
  CHECK(hipSetDevice(0));
  CHECK(hipStreamWaitValue32(streams[0], flag, 1, hipStreamWaitValueEq));
  first<<<1, 64, 0, streams[0]>>>();
  CHECK(hipSetDevice(1));
  second<<<2, 64, 0, streams[1]>>>();
  CHECK(hipStreamSynchronize(streams[1]));
  *flag = 1;
  CHECK(hipStreamSynchronize(streams[0]));
}
