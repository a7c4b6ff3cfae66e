// One kernel on each GPU.
#include "check.h"

__global__ void here() {}

int main() {
  int count;
  CHECK(hipGetDeviceCount(&count));
  for (int gpu = 0; gpu < count; gpu++) {
    CHECK(hipSetDevice(gpu));
    here<<<2 + gpu, 64>>>();
    CHECK(hipDeviceSynchronize());
  }
}
