// A library for dlopen.c, which itself does not link HIP.
#include "check.h"

__global__ void from_plugin() {}

extern "C" void run() {
  from_plugin<<<11, 128>>>();
  CHECK(hipDeviceSynchronize());
}
