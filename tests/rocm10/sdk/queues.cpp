// The two ways of seeing packets. By default queues stay plain, and the SDK keeps their write
// indexes and answers their doorbells. With ROCPROFILER_QUEUE_INTERPOSITION=0 it uses intercept
// queues. It knows nothing of counted queues.
#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "replacing.h"
#include "sdk.h"

using namespace rocm10;
using Packet = hsa_kernel_dispatch_packet_t;

namespace {

struct Queue {
  hsa_queue_t* handle;
  hsa_agent_t agent;
  bool is_plain;
  // The application's write index. The queue's own moves on as packets are traced.
  std::atomic<uint64_t> reserved;
  std::mutex ringing;
};

std::mutex lock;
auto& queues = *new std::list<Queue>;
bool intercepts;

Queue& add(hsa_queue_t* handle, hsa_agent_t agent) {
  amd.hsa_amd_profiling_set_profiler_enabled_fn(handle, 1);
  std::lock_guard held(lock);
  Queue& queue = queues.emplace_back();
  queue.handle = handle, queue.agent = agent, queue.is_plain = !intercepts;
  return queue;
}

template <class Matches> Queue* first_plain(Matches matches) {
  std::lock_guard held(lock);
  for (Queue& queue : queues)
    if (queue.is_plain && matches(queue.handle)) return &queue;
  return nullptr;
}

Queue* find_plain(const hsa_queue_t* handle) {
  return first_plain([=](const hsa_queue_t* known) { return known == handle; });
}

void intercept(const void* packets, uint64_t count, uint64_t, void* data, hsa_amd_queue_intercept_packet_writer write) {
  Queue* queue = (Queue*)data;
  std::vector<Packet> traced((const Packet*)packets, (const Packet*)packets + count);
  for (Packet& packet : traced) trace(packet, queue->agent, queue->handle->id);
  write(traced.data(), count);
}

hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, OnError on_error, void* data, uint32_t scratch_bytes,
                    uint32_t lds_bytes, hsa_queue_t** handle) {
  auto* make = intercepts ? amd.hsa_amd_queue_intercept_create_fn : core.hsa_queue_create_fn;
  if (hsa_status_t status = make(agent, size, type, on_error, data, scratch_bytes, lds_bytes, handle)) {
    if (intercepts) abort();
    return status;
  }
  Queue& queue = add(*handle, agent);
  return intercepts ? amd.hsa_amd_queue_intercept_register_fn(*handle, intercept, &queue) : HSA_STATUS_SUCCESS;
}

hsa_status_t create_described(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count) {
  hsa_status_t status = create_queues(agent, descriptors, count);
  if (intercepts) replace_queues(agent, descriptors, count, core.hsa_queue_destroy_fn, create);
  for (uint32_t i = 0; !intercepts && descriptors && i < count; i++)
    if (descriptors[i].queue && descriptors[i].engine == kCompute) add(descriptors[i].queue, agent);
  return status;
}

// Like AMD's, it only forgets the queue.
hsa_status_t destroy(hsa_queue_t* handle) {
  std::lock_guard held(lock);
  queues.remove_if([=](Queue& queue) { return queue.handle == handle; });
  return HSA_STATUS_SUCCESS;
}

template <auto kEntry> uint64_t add_index(const hsa_queue_t* handle, uint64_t count) {
  Queue* queue = find_plain(handle);
  return queue ? queue->reserved.fetch_add(count) : (core.*kEntry)(handle, count);
}

template <auto kEntry> uint64_t swap_index(const hsa_queue_t* handle, uint64_t expected, uint64_t value) {
  Queue* queue = find_plain(handle);
  if (!queue) return (core.*kEntry)(handle, expected, value);
  queue->reserved.compare_exchange_strong(expected, value);
  return expected;
}

template <auto kEntry> uint64_t load_index(const hsa_queue_t* handle) {
  Queue* queue = find_plain(handle);
  return queue ? queue->reserved.load() : (core.*kEntry)(handle);
}

template <auto kEntry> void store_index(const hsa_queue_t* handle, uint64_t value) {
  Queue* queue = find_plain(handle);
  queue ? queue->reserved.store(value) : (core.*kEntry)(handle, value);
}

template <auto kEntry> void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
  Queue* queue = first_plain([=](const hsa_queue_t* known) { return known->doorbell_signal.handle == signal.handle; });
  // Like AMD's, it takes an intercept queue's doorbell for an ordinary signal, so such a queue
  // never runs.
  if (!queue || ((amd_signal_t*)signal.handle)->kind != AMD_SIGNAL_KIND_DOORBELL) return (core.*kEntry)(signal, value);
  std::lock_guard held(queue->ringing);
  hsa_queue_t* handle = queue->handle;
  volatile uint64_t& published = ((amd_queue_t*)handle)->write_dispatch_id;
  uint64_t next = published;
  for (; next < queue->reserved && next - core.hsa_queue_load_read_index_scacquire_fn(handle) < handle->size; next++) {
    Packet& packet = ((Packet*)handle->base_address)[next % handle->size];
    if ((__atomic_load_n(&packet.header, __ATOMIC_ACQUIRE) & 0xff) == HSA_PACKET_TYPE_INVALID) break;
    trace(packet, queue->agent, handle->id);
  }
  if (next == published) return;
  __atomic_store_n(&published, next, __ATOMIC_RELEASE);
  (core.*kEntry)(signal, next - 1);
}

}  // namespace

void follow_queues(HsaApiTable* table) {
  const char* interposition = getenv("ROCPROFILER_QUEUE_INTERPOSITION");
  intercepts = interposition && std::string(interposition) == "0";
  table->core_->hsa_queue_create_fn = create;
  table->core_->hsa_queue_destroy_fn = destroy;
  entry<QueueCreate>(table->amd_ext_, Entry::queue_create) = create_described;
  if (intercepts) return;
#define REPLACE(name, by) table->core_->hsa_##name##_fn = by<&CoreApiTable::hsa_##name##_fn>
  REPLACE(queue_add_write_index_relaxed, add_index);
  REPLACE(queue_add_write_index_scacquire, add_index);
  REPLACE(queue_add_write_index_screlease, add_index);
  REPLACE(queue_add_write_index_scacq_screl, add_index);
  REPLACE(queue_cas_write_index_relaxed, swap_index);
  REPLACE(queue_cas_write_index_scacquire, swap_index);
  REPLACE(queue_cas_write_index_screlease, swap_index);
  REPLACE(queue_cas_write_index_scacq_screl, swap_index);
  REPLACE(queue_load_write_index_relaxed, load_index);
  REPLACE(queue_load_write_index_scacquire, load_index);
  REPLACE(queue_store_write_index_relaxed, store_index);
  REPLACE(queue_store_write_index_screlease, store_index);
  REPLACE(signal_store_relaxed, store_signal);
  REPLACE(signal_store_screlease, store_signal);
  REPLACE(signal_silent_store_relaxed, store_signal);
  REPLACE(signal_silent_store_screlease, store_signal);
}
