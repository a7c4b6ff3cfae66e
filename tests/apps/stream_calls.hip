// Launches one kernel through each kind of call, each time on a new stream, and then on two
// threads' own default streams.
#include <hip/hip_ext.h>

#include <functional>
#include <thread>

#include "check.h"

__global__ void work() {}
__device__ int variable[16];

int main() {
  char *here, *there;
  hipFunction_t function;
  CHECK(hipMalloc(&here, 4096));
  CHECK(hipMalloc(&there, 4096));
  CHECK(hipGetFuncBySymbol(&function, (void*)work));
  hipPitchedPtr volume = make_hipPitchedPtr(here, 64, 64, 4);
  auto within = hipMemcpyDeviceToDevice;
  std::function<hipError_t(hipStream_t)> calls[] = {
      [&](auto on) { return hipLaunchKernel((void*)work, 1, 64, nullptr, 0, on); },
      [&](auto on) { return hipExtLaunchKernel((void*)work, 1, 64, nullptr, 0, on, nullptr, nullptr, 0); },
      [&](auto on) { return hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, on, nullptr, nullptr); },
      [&](auto on) { return hipExtModuleLaunchKernel(function, 64, 1, 1, 64, 1, 1, 0, on, nullptr, nullptr); },
      [&](auto on) { return hipMemsetAsync(here, 1, 256, on); },
      [&](auto on) { return hipMemsetD32Async((hipDeviceptr_t)here, 1, 64, on); },
      [&](auto on) { return hipMemset2DAsync(here, 64, 1, 64, 4, on); },
      [&](auto on) { return hipMemset3DAsync(volume, 1, make_hipExtent(64, 4, 2), on); },
      [&](auto on) { return hipMemcpyAsync(there, here, 256, within, on); },
      [&](auto on) { return hipMemcpyWithStream(there, here, 256, within, on); },
      [&](auto on) { return hipMemcpyDtoDAsync((hipDeviceptr_t)there, (hipDeviceptr_t)here, 256, on); },
      [&](auto on) { return hipMemcpy2DAsync(there, 128, here, 128, 64, 4, within, on); },
      [&](auto on) { return hipMemcpyToSymbolAsync(HIP_SYMBOL(variable), here, 64, 0, within, on); },
  };
  for (auto& call : calls) {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    CHECK(call(stream));
    CHECK(hipStreamSynchronize(stream));
  }
  // These are what -fgpu-default-stream=per-thread makes of launches on the default stream.
  auto on_own_default = [&] {
    CHECK(hipLaunchKernel_spt((void*)work, 1, 64, nullptr, 0, nullptr));
    CHECK(hipMemset_spt(here, 1, 256));
    CHECK(hipStreamSynchronize(hipStreamPerThread));
  };
  on_own_default();
  std::thread(on_own_default).join();
}
