// Sums a buffer across two GPUs with RCCL, five times.
#include <rccl/rccl.h>

#include "../apps/check.h"

#define CHECK_RCCL(call) REQUIRE((call) == ncclSuccess)

// The virtual GPU shares no memory between processes. RCCL asks for handles, and within one process
// never opens them.
hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t*, void*) { return hipSuccess; }

int main() {
  const int gpus = 2;
  const size_t count = 1 << 20;
  ncclComm_t ranks[gpus];
  hipStream_t streams[gpus];
  float* buffers[gpus];
  CHECK_RCCL(ncclCommInitAll(ranks, gpus, nullptr));
  for (int gpu = 0; gpu < gpus; gpu++) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&buffers[gpu], count * sizeof(float)));
    CHECK(hipStreamCreate(&streams[gpu]));
  }
  for (int round = 0; round < 5; round++) {
    CHECK_RCCL(ncclGroupStart());
    for (int gpu = 0; gpu < gpus; gpu++) CHECK_RCCL(ncclAllReduce(buffers[gpu], buffers[gpu], count, ncclFloat, ncclSum, ranks[gpu], streams[gpu]));
    CHECK_RCCL(ncclGroupEnd());
  }
  for (hipStream_t stream : streams) CHECK(hipStreamSynchronize(stream));
  for (ncclComm_t rank : ranks) CHECK_RCCL(ncclCommDestroy(rank));
  puts("all-reduce done");
}
