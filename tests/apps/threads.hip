// threads THREADS LAUNCHES [ahead]
// Each thread launches on a stream of its own, on the GPUs in turn. Thread k's workgroups have
// 64 * (k + 1) work-items, which tells its dispatches apart. It prints "k tid" for each thread.
// With "ahead", each stream starts with a long kernel, so that the host runs far ahead of the GPU.
#include <unistd.h>

#include <thread>
#include <vector>

#include "check.h"

__global__ void work() {}
__global__ void slow() {}

int main(int argc, char** argv) {
  int threads = atoi(argv[1]), launches = atoi(argv[2]), gpus;
  CHECK(hipGetDeviceCount(&gpus));
  std::vector<hipStream_t> streams(threads);
  for (int k = 0; k < threads; k++) {
    CHECK(hipSetDevice(k % gpus));
    // A dozen spinning threads would starve the virtual GPU of a core.
    CHECK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
    CHECK(hipStreamCreate(&streams[k]));
  }
  std::vector<std::thread> workers;
  for (int k = 0; k < threads; k++) {
    workers.emplace_back([=] {
      printf("%d %d\n", k, gettid());
      CHECK(hipSetDevice(k % gpus));
      if (argc > 3) slow<<<dim3(40000, 20000 / (k + 1)), 64 * (k + 1), 0, streams[k]>>>();
      for (int i = 0; i < launches; i++) work<<<1 + i % 97, 64 * (k + 1), 0, streams[k]>>>();
      CHECK(hipStreamSynchronize(streams[k]));
    });
  }
  for (auto& worker : workers) worker.join();
}
