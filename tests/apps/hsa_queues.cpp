// hsa_queues CODE_OBJECT SCENARIO: ways of using a queue that HIP does not show.
#include <unistd.h>

#include <string>

#include "hsa_app.h"

static void print_times(const Gpu& gpu, hsa_signal_t signal) {
  hsa_amd_profiling_dispatch_time_t time;
  CHECK(hsa_amd_profiling_get_dispatch_time(gpu.agent, signal, &time));
  printf("%lu %lu\n", time.start, time.end);
}

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  std::string scenario = argv[2];
  hsa_queue_t* queue = gpu.queue(scenario == "held" ? 4096 : 64);

  if (scenario == "batches") {
    // Up to a whole ring at once, at every position in the ring.
    for (uint32_t round = 0; round < 100; round++) {
      std::vector<Packet> batch;
      for (uint32_t i = 0; i <= round * 7 % 64; i++) batch.push_back(gpu.dispatch(1 + round + i));
      submit(queue, batch);
    }
  } else if (scenario == "barriers") {
    for (int i = 0; i < 5000; i++) submit(queue, {i % 1000 ? barrier() : gpu.dispatch(1 + i)});
  } else if (scenario == "many") {
    for (int i = 0; i < 20000; i++) submit(queue, {gpu.dispatch(1 + i % 97)});
  } else if (scenario == "tell") {
    // A byte on stdout for each dispatch that the queue has taken.
    for (int i = 0; i < 3000; i++) {
      submit(queue, {gpu.dispatch(1 + i % 97)});
      if (write(1, ".", 1) < 0) return 1;
    }
  } else if (scenario == "endless" || scenario == "fault") {
    submit(queue, {gpu.dispatch(7)});
    finish(queue);
    usleep(200'000);
    Packet last = gpu.dispatch(60'000'000);
    last.grid_size_y = 1'000'000;
    if (scenario == "fault") last.group_segment_size = 1 << 20;
    submit(queue, {last});
    if (scenario == "endless") return 0;
  } else if (scenario == "overlap") {
    submit(queue, {gpu.dispatch(40'000'000, 0), gpu.dispatch(3, 0)});
  } else if (scenario == "staggered") {
    std::vector<Packet> batch;
    for (uint32_t i = 1; i <= 6; i++) batch.push_back(gpu.dispatch(10'000'000 * i, 0));
    submit(queue, batch);
  } else if (scenario == "times") {
    // One signal for 20 dispatches in turn, and then for a barrier.
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    hsa_signal_t done = new_signal();
    for (uint32_t i = 0; i <= 20; i++) {
      hsa_signal_store_relaxed(done, 1);
      submit(queue, {i < 20 ? gpu.dispatch(1 + 2000 * i, kBarrierBit, done) : barrier(done)});
      wait(done);
      print_times(gpu, done);
    }
  } else if (scenario == "queues") {
    for (uint32_t i = 1; i <= 200; i++) {
      hsa_queue_t* brief = gpu.queue(64);
      submit(brief, {gpu.dispatch(i)});
      finish(brief);
      CHECK(hsa_queue_destroy(brief));
    }
  } else if (scenario == "held") {
    // The GPU waits for this thread, which first fills most of the ring, across its end.
    for (int i = 0; i < 2000; i++) submit(queue, {barrier()});
    hsa_signal_t go = new_signal();
    submit(queue, {barrier({}, go)});
    for (uint32_t i = 1; i <= 4000; i++) submit(queue, {gpu.dispatch(i)});
    hsa_signal_store_screlease(go, 0);
  }
  finish(queue);
  CHECK(hsa_shut_down());
}
