// Streams with a CU mask have queues of their own, which are destroyed while they hold scratch
// memory.
#include "check.h"

__global__ void small_scratch(int* out, int index) {
  volatile int words[16];
  for (int word = 0; word < 16; word++) words[word] = word;
  *out = words[index];
}

int main() {
  int* out;
  CHECK(hipMalloc(&out, sizeof(int)));
  for (int round = 0; round < 2; round++) {
    hipStream_t stream;
    const unsigned mask = 0xffff;
    CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
    small_scratch<<<1, 64, 0, stream>>>(out, round);
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamDestroy(stream));
  }
}
