// The steps of soak_marked.hip that use HSA's queues without HIP. They are on the last GPU.
#include <unistd.h>

#include "hsa_app.h"

static const Gpu& gpu(const char* code_object = nullptr) {
  static const Gpu the_gpu(code_object);
  return the_gpu;
}

// As submit, but it sleeps while the ring is full: spinning producers would starve the virtual GPU,
// and fill a trace of HSA's calls. With `first_last`, the batch becomes valid all at once, as HIP's
// do.
static void publish(hsa_queue_t* queue, const std::vector<Packet>& packets, bool first_last = false) {
  uint64_t count = packets.size(), first = hsa_queue_add_write_index_scacq_screl(queue, count);
  while (first + count - hsa_queue_load_read_index_scacquire(queue) > queue->size) usleep(500);
  for (uint64_t written = 0; written < count; written++) {
    uint64_t i = (written + first_last) % count;
    Packet* slot = (Packet*)queue->base_address + (first + i) % queue->size;
    memcpy((char*)slot + 4, (const char*)&packets[i] + 4, sizeof(Packet) - 4);
    __atomic_store_n((uint32_t*)slot, packets[i].header | packets[i].setup << 16, __ATOMIC_RELEASE);
  }
  hsa_signal_store_screlease(queue->doorbell_signal, first + count - 1);
}

extern "C" {

// A priority is -1, 0 or 1, from high to low as in HIP.
hsa_queue_t* create_queue(const char* code_object, long size, long priority) {
  hsa_queue_t* queue = gpu(code_object).queue(size);
  if (priority) CHECK(hsa_amd_queue_set_priority(queue, priority < 0 ? HSA_AMD_QUEUE_PRIORITY_HIGH : HSA_AMD_QUEUE_PRIORITY_LOW));
  return queue;
}

void drain_queue(hsa_queue_t* queue) {
  hsa_signal_t done = new_signal();
  publish(queue, {barrier(done)});
  wait(done);
  CHECK(hsa_signal_destroy(done));
}

void destroy_queue(hsa_queue_t* queue) { CHECK(hsa_queue_destroy(queue)); }

// Sends `count` batches of `packets` dispatches, with one doorbell for each batch. One dispatch in
// `signal_every` has a completion signal, which this waits for. With `held`, the GPU waits for this
// thread until it has sent them all.
void send_batches(hsa_queue_t* queue, long height, long count, long packets, long ordered, long signal_every, long held) {
  hsa_signal_t done = new_signal(), go = new_signal();
  if (held) publish(queue, {barrier({}, go)});
  for (long round = 0; round < count; round++) {
    std::vector<Packet> batch;
    for (long i = 0; i < packets; i++) {
      batch.push_back(gpu().dispatch(1 + i % 3, ordered ? kBarrierBit : 0));
      batch.back().grid_size_y = height;
      if (!signal_every || i % signal_every) continue;
      hsa_signal_add_relaxed(done, 1);
      batch.back().completion_signal = done;
    }
    publish(queue, batch, round % 2);
  }
  hsa_signal_store_screlease(go, 0);
  hsa_signal_subtract_screlease(done, 1);
  wait(done);
  if (held) drain_queue(queue);
  CHECK(hsa_signal_destroy(done));
  CHECK(hsa_signal_destroy(go));
}
}
