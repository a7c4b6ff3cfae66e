// replays THREADS NODES REPLAYS: each thread replays a graph on a stream of its own, as the workers
// of an LLM server do. Thread k's workgroups have k + 1 work-items, which tells its dispatches
// apart.
#include <thread>
#include <vector>

#include "check.h"

__global__ void node() {}

int main(int, char** argv) {
  int threads = atoi(argv[1]), nodes = atoi(argv[2]), replays = atoi(argv[3]);
  // A dozen spinning threads would starve the virtual GPU of a core.
  CHECK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  std::vector<hipStream_t> streams(threads);
  std::vector<hipGraphExec_t> graphs(threads);
  for (int k = 0; k < threads; k++) {
    hipGraph_t graph;
    CHECK(hipStreamCreate(&streams[k]));
    CHECK(hipStreamBeginCapture(streams[k], hipStreamCaptureModeGlobal));
    for (int i = 0; i < nodes; i++) node<<<1 + i % 50, k + 1, 0, streams[k]>>>();
    CHECK(hipStreamEndCapture(streams[k], &graph));
    CHECK(hipGraphInstantiate(&graphs[k], graph, nullptr, nullptr, 0));
  }
  std::vector<std::thread> workers;
  for (int k = 0; k < threads; k++) {
    workers.emplace_back([&, k] {
      for (int i = 0; i < replays; i++) CHECK(hipGraphLaunch(graphs[k], streams[k]));
      CHECK(hipStreamSynchronize(streams[k]));
    });
  }
  for (auto& worker : workers) worker.join();
}
