// paced ROUNDS [abrupt]: on each GPU, two streams launch kernels side by side, with a pause after
// each round.
#include <unistd.h>

#include <vector>

#include "check.h"

__global__ void work() {}

int main(int, char** words) {
  int gpus;
  CHECK(hipGetDeviceCount(&gpus));
  std::vector<hipStream_t> streams(2 * gpus);
  for (int index = 0; index < 2 * gpus; index++) {
    CHECK(hipSetDevice(index / 2));
    CHECK(hipStreamCreate(&streams[index]));
  }
  for (int round = 0; round < atoi(words[1]); round++) {
    usleep(2000);
    for (int index = 0; index < 2 * gpus; index++) {
      CHECK(hipSetDevice(index / 2));
      work<<<100000 * (1 + round % 7), 256 * (1 + index / 2), 0, streams[index]>>>();
    }
  }
  for (hipStream_t stream : streams) CHECK(hipStreamSynchronize(stream));
  if (words[2]) _exit(0);
}
