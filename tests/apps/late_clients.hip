// late_clients early|late: three equal rounds of work, with a rocprofiler-sdk client joining before
// the second and another before the third. The SDK is loaded before HIP starts, or by the first
// client. Each client prints how many of the program's kernels and calls of hsa_status_string it
// saw.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <string>

#include "check.h"

__global__ void with_scratch(int* out, int index) {
  volatile int words[16];
  for (int word = 0; word < 16; word++) words[word] = word;
  *out = words[index];
}

enum { kHsaCore = 1, kKernelDispatch = 12, kEnqueue = 1 };

static void* sdk;

template <class... Arguments> static int call(void* library, const char* name, Arguments... arguments) {
  return ((int (*)(Arguments...))dlsym(library, name))(arguments...);
}

// The SDK reports both the start and the end of a call or a launch.
template <int kNumber> struct Client {
  static inline std::atomic<int> calls, launches;

  static int initialize() {
    const char* trace = "rocprofiler_configure_callback_tracing_service";
    uint64_t context = 0;
    int operation = kEnqueue;
    REQUIRE(!call(sdk, "rocprofiler_create_context", &context));
    REQUIRE(!call(sdk, trace, context, kHsaCore, nullptr, size_t(0), +[] { calls++; }, nullptr));
    REQUIRE(!call(sdk, trace, context, kKernelDispatch, &operation, size_t(1), +[] { launches++; }, nullptr));
    return call(sdk, "rocprofiler_start_context", context);
  }

  static void join() {
    static void* result[] = {(void*)32, (void*)initialize, nullptr, nullptr};
    REQUIRE(!call(sdk, "rocprofiler_force_configure", +[] { return &result; }));
  }

  static void print() { printf("client %d saw %d calls and %d kernels\n", kNumber, calls / 2, launches / 2); }
};

// The mask gives the stream a queue of its own, which needs scratch memory of its own.
static void work(int round) {
  const size_t bytes = size_t(4 + round) << 20;
  const unsigned mask = 0xffff;
  char *host, *device;
  hipStream_t stream;
  CHECK(hipHostMalloc(&host, bytes));
  CHECK(hipMalloc(&device, bytes));
  CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
  CHECK(hipMemcpyAsync(device, host, bytes, hipMemcpyHostToDevice, stream));
  with_scratch<<<round, 64, 0, stream>>>((int*)device, round);
  CHECK(hipStreamSynchronize(stream));
  const char* text;
  REQUIRE(!call(RTLD_DEFAULT, "hsa_status_string", 0, &text));
}

int main(int, char** argv) {
  auto load = [] { REQUIRE(sdk = dlopen("librocprofiler-sdk.so.1", RTLD_NOW | RTLD_GLOBAL)); };
  if (std::string(argv[1]) == "early") load();
  work(1);
  load();
  Client<1>::join();
  work(2);
  Client<2>::join();
  work(3);
  Client<1>::print();
  Client<2>::print();
  // The SDK never destroys a queue, and Debian's ROCr asserts at exit that no queue still has
  // scratch memory.
  fflush(stdout);
  _exit(0);
}
