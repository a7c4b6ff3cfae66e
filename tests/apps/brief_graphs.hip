// brief_graphs ROUNDS: makes a graph of four kernels, launches it and destroys it, in turn just
// after waiting and before.
#include "check.h"

__global__ void a_kernel_whose_name_is_too_long_to_be_kept_inside_a_string() {}

int main(int, char** argv) {
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  for (int round = 0; round < atoi(argv[1]); round++) {
    hipGraph_t graph;
    hipGraphExec_t runnable;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 1; i <= 4; i++) a_kernel_whose_name_is_too_long_to_be_kept_inside_a_string<<<i, 64, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(runnable, stream));
    if (round % 2 == 0) CHECK(hipStreamSynchronize(stream));
    CHECK(hipGraphExecDestroy(runnable));
    CHECK(hipGraphDestroy(graph));
  }
  CHECK(hipStreamSynchronize(stream));
}
