// One launch of each kind of shape and resource. The tests know the list.
#include <vector>

#include "check.h"

__global__ void plain(int* out) { out[threadIdx.x] = 1; }

__global__ void with_lds(int* out) {
  __shared__ int fixed[300];
  extern __shared__ int extra[];
  fixed[threadIdx.x] = extra[threadIdx.x] = out[0];
  __syncthreads();
  out[threadIdx.x] = fixed[out[1]] + extra[out[2]];
}

__global__ void with_scratch(int* out) {
  volatile int stack[500];
  for (int i = 0; i < 500; i++) stack[i] = i;
  out[0] = stack[out[1]];
}

int main() {
  int* out;
  CHECK(hipMalloc(&out, 4096));
  plain<<<7, 64>>>(out);
  plain<<<3, 65>>>(out);
  plain<<<dim3(5, 4, 3), dim3(8, 4, 3)>>>(out);
  with_lds<<<2, 256>>>(out);
  with_lds<<<2, 256, 2048>>>(out);
  with_scratch<<<9, 128>>>(out);

  // HIP fills and copies with kernels of its own, and these must still do their work.
  std::vector<char> back(4096);
  CHECK(hipMemset(out, 0x5a, 4096));
  CHECK(hipMemcpy(back.data(), out, 4096, hipMemcpyDeviceToHost));
  REQUIRE(back.front() == 0x5a && back.back() == 0x5a);
  puts("shapes done");
}
