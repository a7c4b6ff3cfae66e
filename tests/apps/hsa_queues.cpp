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
  hsa_queue_t* queue = gpu.queue(scenario == "held" || scenario == "crossing" ? 4096 : 64);

  if (scenario == "batches") {
    // Up to a whole ring at once, at every position in the ring.
    for (uint32_t round = 0; round < 100; round++) {
      std::vector<Packet> batch;
      for (uint32_t i = 0; i <= round * 7 % 64; i++) batch.push_back(gpu.dispatch(1 + round + i));
      submit(queue, batch);
    }
  } else if (scenario == "crossing") {
    // Batches that cross the ring's end, with every fourth packet a kernel. A lone producer may
    // also store the write index.
    for (bool stores_index : {false, true}) {
      for (uint32_t count : {300, 1000, 4096}) {
        while (hsa_queue_load_write_index_relaxed(queue) % 4096 != 4000) submit(queue, {barrier()});
        std::vector<Packet> batch;
        for (uint32_t i = 0; i < count; i++) batch.push_back(i % 4 ? barrier() : gpu.dispatch(1 + i));
        uint64_t first = hsa_queue_load_write_index_relaxed(queue);
        stores_index ? hsa_queue_store_write_index_relaxed(queue, first + count)
                     : void(hsa_queue_add_write_index_relaxed(queue, count));
        publish(queue, first, batch.data(), count);
      }
    }
  } else if (scenario == "overtaking" || scenario == "overtaken") {
    // Many rings of kernels pass one that never ends, or three that end in the reverse of their
    // order.
    for (uint32_t rows : scenario == "overtaking" ? std::vector{1'000'000} : std::vector{30, 20, 10}) {
      Packet lasting = gpu.dispatch(60'000'000, 0);
      lasting.grid_size_y = rows;
      submit(queue, {lasting});
    }
    for (uint32_t i = 1; i <= 1000; i++) {
      hsa_signal_t done = i % 100 ? hsa_signal_t{} : new_signal();
      submit(queue, {gpu.dispatch(i, 0, done)});
      if (done.handle) wait(done);
    }
    if (scenario == "overtaking") return 0;
  } else if (scenario == "paced") {
    // Long kernels, so that some are always in flight while the tool's thread sleeps.
    for (uint32_t i = 0; i < 400; i++) submit(queue, {gpu.dispatch(2'000'000 + i)});
    finish(queue);
    puts("done");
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
