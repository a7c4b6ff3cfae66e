// inside_debug [ROUNDS [kill]]: two kernels with loads, LDS, a barrier and an inlined function, on two
// streams. Each round takes about 2 ms.
#include <csignal>

#include "check.h"

static __device__ inline float squared(float value) { return __fmaf_rn(value, value, 1); }

__global__ void gather(float* out, const float* in, const int* index) {
  int place = index[blockIdx.x * blockDim.x + threadIdx.x];  // The first load.
  float value = in[place];                                   // The second load.
  out[place] = squared(value);
}

__global__ void reverse(float* data) {
  __shared__ float tile[256];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = tile[255 - threadIdx.x];
}

int main(int count, char** arguments) {
  hipStream_t other;
  CHECK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
  for (int round = 0; round < (count > 1 ? atoi(arguments[1]) : 4); round++) {
    gather<<<1'200'000, 256>>>(nullptr, nullptr, nullptr);
    reverse<<<300'000, 256, 0, other>>>(nullptr);
    CHECK(hipDeviceSynchronize());
  }
  if (count > 2) raise(SIGKILL);
}
