// starved ROUNDS MILLISECONDS: between short kernels the host prepares for three of those, in a
// range, and sleeps for one.
#include <unistd.h>

#include <chrono>

#include "check.h"

extern "C" int roctxRangePushA(const char*);
extern "C" int roctxRangePop();

static volatile long sink;

__global__ void train(int* out) { *out = threadIdx.x; }

extern "C" __attribute__((noinline)) void prepare_batch(long milliseconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
  while (std::chrono::steady_clock::now() < end) for (int i = 0; i < 10000; i++) sink = sink + i;
}

extern "C" __attribute__((noinline)) void read_batch(long milliseconds) {
  usleep(1000 * milliseconds);
  sink = 0;
}

int main(int, char** words) {
  int* out;
  CHECK(hipMalloc(&out, sizeof(int)));
  for (int round = 0; round < atoi(words[1]); round++) {
    read_batch(atoi(words[2]));
    roctxRangePushA("prepare");
    prepare_batch(3 * atoi(words[2]));
    roctxRangePop();
    train<<<1, 64>>>(out);
  }
  CHECK(hipDeviceSynchronize());
}
