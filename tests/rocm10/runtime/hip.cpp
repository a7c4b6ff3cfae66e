// Makes HIP 7.2 create its queues as HIP 10 does: by one descriptor, which has the priority and the
// CU mask.
//
// HIP 7.2 sets those two after it has the queue. So they are taken from the call that makes the
// stream, and the later calls are dropped.
#include <algorithm>

#include "runtime.h"

using namespace rocm10;

namespace {

constexpr char kHip[] = "libamdhip64.so.7";

struct Stream {
  uint32_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL, mask_words = 0;
  const uint32_t* mask = nullptr;
};

// The stream that this thread is making, and the last queue that it made.
thread_local Stream stream;
thread_local QueueDescriptor latest;

bool is_hip_10(void* caller) {
  Dl_info library;
  return !asked_for("old-hip") && dladdr(caller, &library) && strstr(library.dli_fname, "libamdhip64");
}

template <class Call> int making(Stream wanted, Call call) {
  // HIP makes the null stream when it is first needed, which must not be now.
  ((int (*)(void*))function_of(kHip, "hipStreamQuery"))(nullptr);
  stream = wanted;
  int result = call();
  stream = {};
  return result;
}

}  // namespace

EXPORT int hipStreamCreateWithPriority(void** result, unsigned flags, int priority) {
  // HIP's run from -1, the highest, to 1.
  Stream wanted{uint32_t(HSA_AMD_QUEUE_PRIORITY_NORMAL - std::clamp(priority, -1, 1))};
  return making(wanted, [&] { return REAL(kHip, hipStreamCreateWithPriority)(result, flags, priority); });
}

EXPORT int hipExtStreamCreateWithCUMask(void** result, uint32_t words, const uint32_t* mask) {
  Stream wanted{HSA_AMD_QUEUE_PRIORITY_NORMAL, words, mask};
  return making(wanted, [&] { return REAL(kHip, hipExtStreamCreateWithCUMask)(result, words, mask); });
}

EXPORT hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, OnError on_error, void* data,
                                     uint32_t scratch_bytes, uint32_t lds_bytes, hsa_queue_t** queue) {
  if (!is_hip_10(__builtin_return_address(0)))
    return REAL(kRocr, hsa_queue_create)(agent, size, type, on_error, data, scratch_bytes, lds_bytes, queue);
  latest = compute_queue(size, stream.priority);
  latest.flags = kRingOnDevice | kDescriptorOnDevice;
  latest.on_error = on_error;
  latest.data = data;
  latest.compute = {stream.mask, type, scratch_bytes, 32 * stream.mask_words};
  QueueCreate* create = asked_for("hidden-queues") ? create_queues : entry<QueueCreate>(presented(), Entry::queue_create);
  hsa_status_t status = create(agent, &latest, 1);
  *queue = latest.queue;
  return status;
}

EXPORT hsa_status_t hsa_amd_queue_set_priority(hsa_queue_t* queue, hsa_amd_queue_priority_t priority) {
  if (!is_hip_10(__builtin_return_address(0))) return REAL(kRocr, hsa_amd_queue_set_priority)(queue, priority);
  if (queue != latest.queue || priority != latest.priority) give_up("HIP set a priority that was not in the descriptor");
  return HSA_STATUS_SUCCESS;
}

EXPORT hsa_status_t hsa_amd_queue_cu_set_mask(const hsa_queue_t* queue, uint32_t bits, const uint32_t* mask) {
  if (!is_hip_10(__builtin_return_address(0))) return REAL(kRocr, hsa_amd_queue_cu_set_mask)(queue, bits, mask);
  if (queue != latest.queue || !latest.compute.mask) give_up("HIP set a CU mask that was not in the descriptor");
  return HSA_STATUS_SUCCESS;
}
