// A kernel that spills, one with an array in scratch memory that does not, and one loaded from
// memory, as those compiled at run time are.
#include <fstream>
#include <iterator>
#include <string>

#include "check.h"

__global__ __launch_bounds__(1024) void spills(volatile float* data) {
  float live[200];
#pragma unroll
  for (int i = 0; i < 200; i++) live[i] = data[i + threadIdx.x];
#pragma unroll
  for (int i = 0; i < 200; i++) data[i + threadIdx.x] = live[199 - i];
}

__global__ void indexes(int* data) {
  volatile int array[64];
  array[data[0]] = 1;
  data[1] = array[data[2]];
}

int main(int, char** argv) {
  spills<<<400, 1024>>>(nullptr);
  indexes<<<400, 1024>>>(nullptr);
  indexes<<<400, 256, 32768>>>(nullptr);
  hipModule_t module;
  hipFunction_t late;
  void* out = nullptr;
  void* arguments[] = {&out};
  std::ifstream file(argv[1]);
  std::string image(std::istreambuf_iterator<char>(file), {});
  CHECK(hipModuleLoadData(&module, image.data()));
  CHECK(hipModuleGetFunction(&late, module, "late"));
  CHECK(hipModuleLaunchKernel(late, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(hipDeviceSynchronize());
}
