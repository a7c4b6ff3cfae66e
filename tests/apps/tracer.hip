// Traces HIP itself for a while, as torch.profiler does, and prints how many launches it saw.
#include <cstring>

#include "check.h"

extern "C" void hipRegisterTracerCallback(int (*)(uint32_t, uint32_t, void*));

__global__ void before() {}
__global__ void during() {}
__global__ void after() {}

static int launches;

static int on_call(uint32_t domain, uint32_t operation, void*) {
  launches += domain == 3 && !strcmp(hipApiName(operation), "hipLaunchKernel");
  return -1;
}

int main() {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  before<<<1, 64, 0, stream>>>();
  hipRegisterTracerCallback(on_call);
  for (int i = 0; i < 3; i++) during<<<1, 64, 0, stream>>>();
  hipRegisterTracerCallback(nullptr);
  for (int i = 0; i < 2; i++) after<<<1, 64, 0, stream>>>();
  CHECK(hipStreamSynchronize(stream));
  printf("%d\n", launches);
}
