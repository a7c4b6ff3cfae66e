// Copies between two GPUs, each way that HIP has of asking for one. Copy i has i MiB; the odd ones
// go from GPU 0 to GPU 1.
#include "check.h"

int main() {
  const size_t mib = 1 << 20;
  void* on[2];
  hipStream_t streams[2];
  for (int gpu : {0, 1}) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc(&on[gpu], 16 * mib));
    CHECK(hipStreamCreate(&streams[gpu]));
  }
  size_t bytes = 0;
  for (int issuer : {0, 1}) {
    CHECK(hipSetDevice(issuer));
    for (int way = 0; way < 3; way++) {
      for (int from : {0, 1}) {
        const int to = 1 - from;
        bytes += mib;
        if (way == 0) CHECK(hipMemcpyPeer(on[to], to, on[from], from, bytes));
        if (way == 1) CHECK(hipMemcpyPeerAsync(on[to], to, on[from], from, bytes, streams[issuer]));
        if (way == 2) CHECK(hipMemcpyAsync(on[to], on[from], bytes, hipMemcpyDeviceToDevice, streams[issuer]));
        CHECK(hipDeviceSynchronize());
      }
    }
  }
}
