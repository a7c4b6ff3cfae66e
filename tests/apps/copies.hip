// Copies on a stream that later work waits for, timed by the program's own events.
#include <cstring>

#include "check.h"

__global__ void after() {}

int main() {
  const size_t bytes = 4 << 20;
  char *from, *back, *device;
  hipStream_t stream;
  hipEvent_t start, stop;
  CHECK(hipHostMalloc(&from, bytes));
  CHECK(hipHostMalloc(&back, bytes));
  CHECK(hipMalloc(&device, bytes));
  CHECK(hipStreamCreate(&stream));
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&stop));
  for (int round = 1; round <= 20; round++) {
    memset(from, round, bytes);
    CHECK(hipEventRecord(start, stream));
    CHECK(hipMemcpyAsync(device, from, bytes, hipMemcpyHostToDevice, stream));
    after<<<1, 64, 0, stream>>>();
    CHECK(hipMemcpyAsync(back, device, bytes / 2, hipMemcpyDeviceToHost, stream));
    CHECK(hipEventRecord(stop, stream));
    CHECK(hipStreamSynchronize(stream));
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    REQUIRE(milliseconds > 0 && milliseconds < 60'000 && back[bytes / 2 - 1] == round);
  }
  CHECK(hipFree(device));
}
