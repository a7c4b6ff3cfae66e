// Cooperative launches go through a queue that ROCr shares among all its users.
#include "check.h"

__global__ void together() {}

int main() {
  for (int i = 1; i <= 3; i++) CHECK(hipLaunchCooperativeKernel((void*)together, i, 128, nullptr, 0, nullptr));
  CHECK(hipDeviceSynchronize());
}
