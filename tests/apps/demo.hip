// The program that `cargo xtask demo` profiles: a few sweeps of a stencil, each with a reduction.
#include <vector>

#include "check.h"

constexpr int kSide = 2048;
constexpr int kTile = 16;

__global__ void smooth(float* next, const float* now) {
  int x = blockIdx.x * kTile + threadIdx.x, y = blockIdx.y * kTile + threadIdx.y;
  if (x == 0 || y == 0 || x == kSide - 1 || y == kSide - 1) return;
  int at = y * kSide + x;
  next[at] = 0.25f * (now[at - 1] + now[at + 1] + now[at - kSide] + now[at + kSide]);
}

template <int Threads>
__global__ void sum_rows(float* sums, const float* field) {
  __shared__ float partial[Threads];
  float sum = 0;
  for (int x = threadIdx.x; x < kSide; x += Threads) sum += field[blockIdx.x * kSide + x];
  partial[threadIdx.x] = sum;
  for (int step = Threads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  const size_t bytes = sizeof(float) * kSide * kSide;
  std::vector<float> start(kSide * kSide, 1.0f);
  float *now, *next, *sums;
  CHECK(hipMalloc(&now, bytes));
  CHECK(hipMalloc(&next, bytes));
  CHECK(hipMalloc(&sums, sizeof(float) * kSide));
  CHECK(hipMemcpy(now, start.data(), bytes, hipMemcpyHostToDevice));
  CHECK(hipMemset(next, 0, bytes));
  for (int sweep = 0; sweep < 10; sweep++) {
    smooth<<<dim3(kSide / kTile, kSide / kTile), dim3(kTile, kTile)>>>(next, now);
    sum_rows<256><<<kSide, 256>>>(sums, next);
    std::swap(now, next);
  }
  CHECK(hipDeviceSynchronize());
  puts("10 sweeps done");
}
