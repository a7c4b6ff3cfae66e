// counting_sets CASE: uses event sets, and checks each value against the shapes that it launched.
#include <rocprof_rs_eventset.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "check.h"

#define EXPECT(call, status, text) REQUIRE((call) == ROCPROF_RS_##status && strstr(rocprof_rs_error_message(), text))
#define OK(call) REQUIRE((call) == ROCPROF_RS_OK || !puts(rocprof_rs_error_message()))

using Values = std::vector<double>;
using Names = std::vector<const char*>;

__global__ void work() {}

static void launch(int times, int waves, hipStream_t stream = nullptr) {
  for (int time = 0; time < times; time++) work<<<waves, 64, 0, stream>>>();
}

static rocprof_rs_status try_open(rocprof_rs_mode mode, Names names, rocprof_rs_set* set) {
  return rocprof_rs_open(mode, names.data(), names.size(), set);
}

static rocprof_rs_set started(rocprof_rs_mode mode, Names names) {
  rocprof_rs_set set;
  OK(try_open(mode, names, &set));
  OK(rocprof_rs_start(set));
  return set;
}

static Values read(rocprof_rs_set set, size_t count = 1) {
  Values values(count);
  OK(rocprof_rs_read(set, values.data(), count));
  return values;
}

// Each thread has a set, then another with other counters. A third launches meanwhile with none.
static void threads() {
  std::vector<std::thread> all;
  for (int own : {3, 50, 700}) {
    all.emplace_back([=] {
      hipStream_t stream;
      CHECK(hipStreamCreate(&stream));
      if (own == 700) {
        launch(300, own, stream);
        CHECK(hipStreamSynchronize(stream));
        return;
      }
      rocprof_rs_set set = started(ROCPROF_RS_INTERCEPT, own == 3 ? Names{"SQ_WAVES"} : Names{"SQ_WAVES", "GRBM_COUNT"});
      for (int round = 1; round <= 20; round++) {
        launch(5, own, stream);
        CHECK(hipStreamSynchronize(stream));
        REQUIRE(read(set, own == 3 ? 1 : 2)[0] == 5 * round * own);
      }
      OK(rocprof_rs_close(set));
      // The virtual GPU's SQ_INSTS_VALU is 26 for each wave on this model.
      set = started(ROCPROF_RS_INTERCEPT, {"SQ_INSTS_VALU", "SQ_WAVES_sum"});
      launch(40, own, stream);
      OK(rocprof_rs_stop(set));
      launch(1, own, stream);
      CHECK(hipStreamSynchronize(stream));
      REQUIRE(read(set, 2) == (Values{26. * 40 * own, 40. * own}));
      OK(rocprof_rs_close(set));
    });
  }
  for (auto& thread : all) thread.join();
}

// The whole device, whichever thread launches.
static void sampling() {
  launch(1, 1000);
  CHECK(hipDeviceSynchronize());
  rocprof_rs_set set = started(ROCPROF_RS_SAMPLING, {"SQ_WAVES", "rocm:::SQ_WAVES:device=0:instance=0"});
  launch(10, 64);
  std::thread([] {
    hipStream_t stream;
    CHECK(hipStreamCreate(&stream));
    launch(5, 128, stream);
  }).join();
  CHECK(hipDeviceSynchronize());
  // The 32 shader engines share the waves evenly.
  REQUIRE(read(set, 2) == (Values{1280, 40}) && read(set, 2)[0] == 1280);
  OK(rocprof_rs_reset(set));
  launch(1, 32);
  CHECK(hipDeviceSynchronize());
  OK(rocprof_rs_stop(set));
  launch(1, 32);
  CHECK(hipDeviceSynchronize());
  REQUIRE(read(set, 2) == (Values{32, 1}));
  OK(rocprof_rs_start(set));
  REQUIRE(read(set, 2)[0] == 0);
  OK(rocprof_rs_close(set));
}

static void two_gpus() {
  rocprof_rs_set set;
  EXPECT(try_open(ROCPROF_RS_SAMPLING, {"SQ_WAVES"}, &set), UNKNOWN_COUNTER, "add :device=N");
  for (auto mode : {ROCPROF_RS_SAMPLING, ROCPROF_RS_INTERCEPT}) {
    set = started(mode, {"SQ_WAVES:device=1", "SQ_WAVES:device=0"});
    for (int gpu : {0, 1}) {
      CHECK(hipSetDevice(gpu));
      launch(3, 10 + gpu);
      CHECK(hipDeviceSynchronize());
    }
    REQUIRE(read(set, 2) == (Values{33, 30}));
    OK(rocprof_rs_close(set));
  }
  rocprof_rs_device device;
  char address[32];
  OK(rocprof_rs_describe_device(1, &device));
  CHECK(hipDeviceGetPCIBusId(address, sizeof address, 1));
  REQUIRE(!strcmp(device.arch, "gfx90a") && !strcmp(device.pci_address, address));
}

// More than the ring holds, once each has its gate.
static void graph() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t ready;
  CHECK(hipStreamCreate(&stream));
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launch(3000, 2, stream);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));
  rocprof_rs_set set = started(ROCPROF_RS_INTERCEPT, {"SQ_WAVES"});
  CHECK(hipGraphLaunch(ready, stream));
  OK(rocprof_rs_stop(set));
  REQUIRE(read(set)[0] == 6000);
}

static void mistakes() {
  rocprof_rs_set set, other;
  double value;
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {"SQ_WAVE"}, &set), UNKNOWN_COUNTER, "did you mean SQ_WAVES");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {"SQ_WAVES:device=5"}, &set), UNKNOWN_COUNTER, "cannot use device 5");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {"TCC_HIT:instance=999"}, &set), UNKNOWN_COUNTER, "out of range");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {"GRBM_COUNT", "GRBM_GUI_ACTIVE", "GRBM_CP_BUSY"}, &set), TOO_MANY, "at most 2 GRBM");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {nullptr}, &set), BAD_ARGUMENT, "null");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {}, &set), BAD_ARGUMENT, "1 to 4096");
  EXPECT(try_open(ROCPROF_RS_INTERCEPT, {"SQ_WAVES"}, nullptr), BAD_ARGUMENT, "null");
  EXPECT(rocprof_rs_start(12345), BAD_ARGUMENT, "not open");

  OK(try_open(ROCPROF_RS_INTERCEPT, {"L2CacheHit"}, &set));
  EXPECT(rocprof_rs_read(set, &value, 1), WRONG_ORDER, "not been started");
  EXPECT(rocprof_rs_stop(set), WRONG_ORDER, "not running");
  OK(rocprof_rs_start(set));
  EXPECT(rocprof_rs_start(set), WRONG_ORDER, "running already");
  EXPECT(rocprof_rs_read(set, &value, 2), BAD_ARGUMENT, "room for 1");
  REQUIRE(std::isnan(read(set)[0]));
  for (auto mode : {ROCPROF_RS_SAMPLING, ROCPROF_RS_INTERCEPT}) {
    OK(try_open(mode, {"SQ_WAVES"}, &other));
    EXPECT(rocprof_rs_start(other), BUSY, "in use by another event set");
  }
  if (fork() == 0) {
    EXPECT(rocprof_rs_close(set), BAD_ARGUMENT, "forked");
    _exit(0);
  }
  int status;
  REQUIRE(wait(&status) > 0 && status == 0);
  OK(rocprof_rs_close(set));
  EXPECT(rocprof_rs_close(set), BAD_ARGUMENT, "not open");
  // It ends with a set that runs, and kernels at their gates.
  OK(rocprof_rs_start(other));
  launch(50, 1);
}

int main(int, char** words) {
  std::string name = words[1];
  if (name == "threads") threads();
  if (name == "sampling") sampling();
  if (name == "two_gpus") two_gpus();
  if (name == "graph") graph();
  if (name == "mistakes") mistakes();
  if (name == "start") started(ROCPROF_RS_SAMPLING, {"SQ_WAVES"}), launch(1, 1), system(words[2]);
}
