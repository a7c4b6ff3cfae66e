// Counted queues: handles that share a few hardware queues, and the older functions that know of
// them.
#include <algorithm>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>

#include "runtime.h"

using namespace rocm10;

namespace {

struct Hardware {
  hsa_queue_t* queue;
  uint32_t users;
};

// ROCr finds its object for a queue just past the public part, so a copy of both is a second
// handle.
struct Handle {
  amd_queue_v2_t fields;
  void* object;
};

std::mutex lock;
// By agent and priority. They are never destructed, since a runtime may shut down during exit.
auto& pools = *new std::map<std::pair<uint64_t, uint32_t>, std::list<Hardware>>;
auto& handles = *new std::map<const hsa_queue_t*, Hardware*>;

uint32_t setting(const char* variable, uint32_t otherwise) {
  const char* value = getenv(variable);
  return value ? atoi(value) : otherwise;
}

hsa_status_t acquire(hsa_agent_t agent, uint32_t type, uint32_t priority, OnError on_error, void* data, uint64_t,
                     hsa_queue_t** result) {
  if (!result || priority > HSA_AMD_QUEUE_PRIORITY_HIGH) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (type != HSA_QUEUE_TYPE_MULTI) return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
  if (!is_gpu(agent)) return HSA_STATUS_ERROR_INVALID_AGENT;
  std::lock_guard held(lock);
  auto& pool = pools[{agent.handle, priority}];
  Hardware* chosen;
  if (pool.size() < setting("GPU_MAX_HW_QUEUES", 4)) {
    hsa_queue_t* queue;
    if (core.hsa_queue_create_fn(agent, setting("HSA_COUNTED_QUEUE_SIZE", 16384), type, on_error, data, 0, 0, &queue))
      return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    amd.hsa_amd_queue_set_priority_fn(queue, hsa_amd_queue_priority_t(priority));
    amd.hsa_amd_profiling_set_profiler_enabled_fn(queue, 1);
    chosen = &pool.emplace_back(Hardware{queue, 0});
  } else {
    chosen = &*std::min_element(pool.begin(), pool.end(), [](auto& a, auto& b) { return a.users < b.users; });
  }
  chosen->users++;
  *result = (hsa_queue_t*)memcpy(new Handle, chosen->queue, sizeof(amd_queue_v2_t) + sizeof(void*));
  handles[*result] = chosen;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t release(hsa_queue_t* handle) {
  if (!handle) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  std::lock_guard held(lock);
  auto found = handles.find(handle);
  if (found == handles.end()) return HSA_STATUS_ERROR;
  found->second->users--;
  handles.erase(found);
  delete (Handle*)handle;
  return HSA_STATUS_SUCCESS;
}

constexpr uint32_t kNotCounted = UINT32_MAX;

uint32_t users(const hsa_queue_t* handle) {
  std::lock_guard held(lock);
  auto found = handles.find(handle);
  return found == handles.end() ? kNotCounted : found->second->users;
}

hsa_status_t get_info(hsa_queue_t* queue, hsa_queue_info_attribute_t attribute, void* value) {
  int asked = attribute;
  if (!queue || (asked != kUseCount && asked != kHardwareId && asked != kEngineType))
    return amd.hsa_amd_queue_get_info_fn(queue, attribute, value);
  uint32_t engine = queue->features ? kCompute : kSdma;
  *(uint32_t*)value = asked == kUseCount ? users(queue) : asked == kHardwareId ? queue->id : engine;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t set_priority(hsa_queue_t* queue, hsa_amd_queue_priority_t priority) {
  return users(queue) == kNotCounted ? amd.hsa_amd_queue_set_priority_fn(queue, priority) : HSA_STATUS_ERROR_INVALID_QUEUE;
}

hsa_status_t set_mask(const hsa_queue_t* queue, uint32_t bits, const uint32_t* mask) {
  return users(queue) == kNotCounted ? amd.hsa_amd_queue_cu_set_mask_fn(queue, bits, mask) : HSA_STATUS_ERROR_INVALID_QUEUE;
}

}  // namespace

void add_counted_queue_functions(AmdExtTable* table) {
  entry<Acquire>(table, Entry::counted_queue_acquire) = acquire;
  entry<Release>(table, Entry::counted_queue_release) = release;
  table->hsa_amd_queue_get_info_fn = get_info;
  table->hsa_amd_queue_set_priority_fn = set_priority;
  table->hsa_amd_queue_cu_set_mask_fn = set_mask;
}

// The hardware queues last as long as ROCr does.
void forget_counted_queues() {
  for (auto [handle, hardware] : handles) delete (Handle*)handle;
  handles.clear();
  pools.clear();
}
