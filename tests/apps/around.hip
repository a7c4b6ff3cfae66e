// around PROGRAM: uses the GPU before and after another program does.
#include "check.h"

__global__ void mine() {}

int main(int, char** argv) {
  for (int turn = 0; turn < 2; turn++) {
    mine<<<1, 64>>>();
    CHECK(hipDeviceSynchronize());
    REQUIRE(turn == 1 || system(argv[1]) == 0);
  }
}
