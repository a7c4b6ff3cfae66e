// A host callback on one stream waits for a copy on another. A last copy is left in flight.
#include <unistd.h>

#include <atomic>

#include "check.h"

std::atomic<bool> entered, copied;

void wait_for_copy(void*) {
  entered = true;
  for (int tries = 0; !copied; tries++, usleep(1000)) REQUIRE(tries < 20'000);
}

int main() {
  const size_t bytes = 4 << 20;
  hipStream_t calling, copying;
  char *host, *device;
  CHECK(hipStreamCreateWithFlags(&calling, hipStreamNonBlocking));
  CHECK(hipStreamCreateWithFlags(&copying, hipStreamNonBlocking));
  CHECK(hipHostMalloc(&host, bytes));
  CHECK(hipMalloc(&device, bytes));
  auto copy = [&](hipStream_t stream) { CHECK(hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice, stream)); };
  copy(copying);
  CHECK(hipStreamSynchronize(copying));
  copy(calling);
  CHECK(hipLaunchHostFunc(calling, wait_for_copy, nullptr));
  while (!entered) usleep(1000);
  copy(copying);
  CHECK(hipStreamSynchronize(copying));
  copied = true;
  CHECK(hipStreamSynchronize(calling));
  copy(copying);
  _exit(0);
}
