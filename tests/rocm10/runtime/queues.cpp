// hsa_amd_queue_create. Rings stay in system memory, whatever the flags ask for.
#include <algorithm>
#include <iterator>

#include "runtime.h"

using namespace rocm10;

namespace {

constexpr hsa_status_t kInvalid = HSA_STATUS_ERROR_INVALID_ARGUMENT;

// ROCm 10 reports these queues to the tool that asked to hear of the runtime's own.
hsa_amd_runtime_queue_notifier notify;
void* notify_data;

hsa_status_t register_notifier(hsa_amd_runtime_queue_notifier callback, void* data) {
  hsa_status_t status = amd.hsa_amd_runtime_queue_create_register_fn(callback, data);
  if (status == HSA_STATUS_SUCCESS) notify = callback, notify_data = data;
  return status;
}

template <class Array> bool all_zero(const Array& array) {
  return std::all_of(std::begin(array), std::end(array), [](auto value) { return value == 0; });
}

hsa_status_t create_compute(hsa_agent_t agent, QueueDescriptor& wanted) {
  auto& compute = wanted.compute;
  constexpr uint32_t kPacketBytes = sizeof(hsa_kernel_dispatch_packet_t);
  if (!all_zero(compute.zeros) || wanted.ring_bytes % kPacketBytes || compute.type > HSA_QUEUE_TYPE_COOPERATIVE) return kInvalid;
  if (!compute.mask != !compute.mask_bits || compute.mask_bits % 32) return kInvalid;
  hsa_queue_t* queue;
  hsa_status_t status = core.hsa_queue_create_fn(agent, wanted.ring_bytes / kPacketBytes, compute.type, wanted.on_error,
                                                 wanted.data, compute.scratch_bytes, UINT32_MAX, &queue);
  if (status) return status;
  if (wanted.priority != HSA_AMD_QUEUE_PRIORITY_NORMAL)
    status = amd.hsa_amd_queue_set_priority_fn(queue, hsa_amd_queue_priority_t(wanted.priority));
  if (!status && compute.mask) status = amd.hsa_amd_queue_cu_set_mask_fn(queue, compute.mask_bits, compute.mask);
  if (status)
    core.hsa_queue_destroy_fn(queue);
  else
    wanted.queue = queue;
  return status;
}

// A queue of ROCr's with an SDMA queue's fields, indexes and doorbell. No engine reads it.
hsa_status_t create_sdma(hsa_agent_t agent, QueueDescriptor& wanted) {
  if (!all_zero(wanted.sdma.zeros)) return kInvalid;
  if (!is_gpu(agent)) return HSA_STATUS_ERROR_INVALID_AGENT;
  uint32_t plain = 0, xgmi = 0;
  core.hsa_agent_get_info_fn(agent, hsa_agent_info_t(HSA_AMD_AGENT_INFO_NUM_SDMA_ENG), &plain);
  core.hsa_agent_get_info_fn(agent, hsa_agent_info_t(HSA_AMD_AGENT_INFO_NUM_SDMA_XGMI_ENG), &xgmi);
  if (wanted.sdma.engine_id != kAnyEngine && wanted.sdma.engine_id >= plain + xgmi) return kInvalid;
  hsa_signal_t doorbell;
  if (hsa_status_t status = core.hsa_signal_create_fn(0, 0, nullptr, &doorbell)) return status;
  hsa_status_t status = core.hsa_soft_queue_create_fn({system_pool(agent).handle}, wanted.ring_bytes, HSA_QUEUE_TYPE_SINGLE,
                                                      HSA_QUEUE_FEATURE_AGENT_DISPATCH, doorbell, &wanted.queue);
  if (!status) wanted.queue->features = 0;
  return status;
}

hsa_status_t create(hsa_agent_t agent, QueueDescriptor& wanted) {
  wanted.queue = nullptr;
  if (wanted.version != kVersion || __builtin_popcount(wanted.ring_bytes) != 1) return kInvalid;
  if (wanted.priority > HSA_AMD_QUEUE_PRIORITY_HIGH || wanted.traffic_class) return kInvalid;
  if (!all_zero(wanted.header_zeros) || !all_zero(wanted.zeros)) return kInvalid;
  switch (wanted.engine) {
    case kCompute: return create_compute(agent, wanted);
    case kSdma: return create_sdma(agent, wanted);
    case kAie: return HSA_STATUS_ERROR_INVALID_QUEUE_CREATION;
    default: return kInvalid;
  }
}

}  // namespace

hsa_status_t create_queues(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count) {
  if (!descriptors || !count) return kInvalid;
  hsa_device_type_t type;
  if (hsa_status_t status = core.hsa_agent_get_info_fn(agent, HSA_AGENT_INFO_DEVICE, &type)) return status;
  hsa_status_t first_error = HSA_STATUS_SUCCESS;
  for (auto* wanted = descriptors; wanted < descriptors + count; wanted++) {
    hsa_status_t status = create(agent, *wanted);
    if (!status && notify) notify(wanted->queue, agent, notify_data);
    if (!first_error) first_error = status;
  }
  return first_error;
}

void add_queue_functions(AmdExtTable* table) {
  notify = nullptr;
  entry<QueueCreate>(table, Entry::queue_create) = create_queues;
  table->hsa_amd_runtime_queue_create_register_fn = register_notifier;
}
