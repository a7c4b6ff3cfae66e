// heater_marked STEPS: each step keeps the GPU busy for about 10 ms, and leaves it idle for 5.
#include <unistd.h>

#include "check.h"

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();

__global__ void heat() {}
__global__ void stir() {}

int main(int, char** argv) {
  stir<<<1, 64>>>();
  CHECK(hipDeviceSynchronize());
  roctxRangePushA("training");
  for (int step = 0; step < atoi(argv[1]); step++) {
    for (int part = 0; part < 10; part++) heat<<<600'000, 256>>>();
    stir<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
    usleep(5000);
  }
  roctxRangePop();
}
