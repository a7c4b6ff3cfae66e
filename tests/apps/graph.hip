// graph NODES REPLAYS: node i has 1 + i % 50 workgroups of one wave.
#include "check.h"

__global__ void node() {}

int main(int, char** argv) {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t runnable;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int i = 0; i < atoi(argv[1]); i++) node<<<1 + i % 50, 64, 0, stream>>>();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < atoi(argv[2]); i++) CHECK(hipGraphLaunch(runnable, stream));
  CHECK(hipStreamSynchronize(stream));
}
