// Three rounds of two kernels with the names that one of the real input files asks for.
#include "check.h"

__global__ void multiply_kernel() {}
__global__ void divide_kernel() {}

int main() {
  for (int round = 0; round < 3; round++) {
    multiply_kernel<<<1, 64>>>();
    divide_kernel<<<1, 64>>>();
  }
  CHECK(hipDeviceSynchronize());
}
