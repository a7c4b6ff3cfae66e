// sites_debug [PLUGIN]...: launches from many kinds of place. Each launch has a grid of its own, and
// prints that with its file, line and function.
#include <alloca.h>
#include <dlfcn.h>
#include <ucontext.h>

#include <atomic>
#include <thread>
#include <vector>

#include "check.h"

__global__ void work() {}

static std::atomic<unsigned> last_grid;

static unsigned announce(const char* file, int line, const char* function) {
  unsigned grid = ++last_grid;
  printf("%u %s %d %s\n", grid, file, line, function);
  return grid;
}

#define LAUNCH(stream) work<<<announce(__FILE__, __LINE__, __func__), 1, 0, stream>>>()

static inline __attribute__((always_inline)) void inlined() { LAUNCH(nullptr); }

__attribute__((noinline)) static int nested(int depth) {
  if (depth == 0) LAUNCH(nullptr);
  volatile int after = depth > 0 ? nested(depth - 1) : 0;
  return after + 1;
}

// Its frame is found from rbp, and not from rsp.
__attribute__((noinline)) static void with_alloca(int bytes) {
  auto room = (volatile char*)alloca(bytes);
  room[0] = 1;
  nested(2);
  LAUNCH(nullptr);
}

__attribute__((noinline)) static void on_thread(int index) {
  for (int round = 0; round < 50; round++) {
    if ((index + round) % 2) {
      LAUNCH(nullptr);
      nested(index);
    } else {
      inlined();
    }
  }
}

static void on_fibre() { LAUNCH(nullptr); }

static void from_fibre() {
  ucontext_t fibre, back;
  std::vector<char> stack(1 << 20);
  getcontext(&fibre);
  fibre.uc_stack = {stack.data(), 0, stack.size()};
  fibre.uc_link = &back;
  makecontext(&fibre, on_fibre, 0);
  swapcontext(&back, &fibre);
}

static void from_graph() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t ready;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  for (int node = 0; node < 3; node++) work<<<last_grid + 1, 1, 0, stream>>>();
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  CHECK((announce(__FILE__, __LINE__, __func__), hipGraphLaunch(ready, stream)));
  CHECK(hipStreamSynchronize(stream));
}

static void copy() {
  const size_t bytes = 32 << 20;
  void *host, *device;
  CHECK(hipHostMalloc(&host, bytes));
  CHECK(hipMalloc(&device, bytes));
  CHECK((printf("copy %s %d %s\n", __FILE__, __LINE__, __func__), hipMemcpy(device, host, bytes, hipMemcpyHostToDevice)));
}

// Each is unloaded before the next, which then gets its addresses.
static void from_plugin(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  REQUIRE(library);
  auto launch = (void (*)(void*, void*, void*))dlsym(library, "from_library");
  using Launch = hipError_t (*)(const void*, dim3, dim3, void**, size_t, hipStream_t);
  launch((void*)(Launch)hipLaunchKernel, (void*)work, (void*)announce);
  REQUIRE(dlclose(library) == 0);
}

int main(int argc, char** argv) {
  LAUNCH(nullptr);
  inlined();
  nested(200);
  with_alloca(100 * argc);
  with_alloca(1000 * argc);
  std::vector<std::thread> threads;
  for (int index = 0; index < 8; index++) threads.emplace_back(on_thread, index);
  for (auto& thread : threads) thread.join();
  from_fibre();
  from_graph();
  copy();
  for (int index = 1; index < argc; index++) from_plugin(argv[index]);
  CHECK(hipDeviceSynchronize());
}
