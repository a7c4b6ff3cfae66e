// rounds [ROCTX_LIBRARY [lookup]]: six rounds of alpha and beta, which may overlap on two streams.
// Round r has 10r workgroups of alpha and 10r + 1 of beta. Rounds 3 and 4 are in ROCTx ranges.
#include <dlfcn.h>

#include "check.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char*);
extern "C" __attribute__((weak)) int roctxRangePop();

__global__ void alpha() {}
__global__ void beta() {}

int main(int argc, char** argv) {
  auto push = roctxRangePushA;
  auto pop = roctxRangePop;
  void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : nullptr;
  REQUIRE(argc == 1 || library);
  if (argc > 2) {
    push = (decltype(push))dlsym(library, "roctxRangePushA");
    pop = (decltype(pop))dlsym(library, "roctxRangePop");
  }
  hipStream_t streams[2];
  for (auto& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  for (int round = 1; round <= 6; round++) {
    bool is_marked = library && (round == 3 || round == 4);
    if (is_marked) REQUIRE(push(round == 3 ? "warm-up" : "step 4") == 0 && push("inner") == 1);
    // A million rows of them make each last milliseconds.
    alpha<<<dim3(10 * round, 50000, 20), 64, 0, streams[0]>>>();
    if (is_marked) pop();
    beta<<<dim3(10 * round + 1, 50000, 20), 64, 0, streams[1]>>>();
    if (is_marked) pop();
  }
  CHECK(hipDeviceSynchronize());
}
