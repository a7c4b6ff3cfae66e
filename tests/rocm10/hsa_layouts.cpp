// Compiles only if hsa.h agrees with ROCm 10's own headers.
#include "tables.h"

using namespace rocm10;

static_assert(HSA_AMD_EXT_API_TABLE_STEP_VERSION == kStep);
static_assert(sizeof(ApiTableVersion) == kTableHeaderBytes && sizeof(AmdExtTable) == kTableHeaderBytes + 8 * kEntries);
static_assert(offsetof(AmdExtTable, hsa_amd_ais_file_read_fn) == offset_of(Entry::last_of_rocm_7_2));
#define X(name) static_assert(offsetof(AmdExtTable, hsa_amd_##name##_fn) == offset_of(Entry::name));
ROCM10_FUNCTIONS(X)

// The stand-in hands on ROCm 7.2's other tables as they are.
static_assert(HSA_API_TABLE_MAJOR_VERSION == 3 && HSA_API_TABLE_STEP_VERSION == 1 && sizeof(HsaApiTable) == 64);
static_assert(HSA_AMD_EXT_API_TABLE_MAJOR_VERSION == 2 && HSA_CORE_API_TABLE_MAJOR_VERSION == 2);
static_assert(HSA_CORE_API_TABLE_STEP_VERSION == 0 && sizeof(CoreApiTable) == 1016);
static_assert(HSA_TOOLS_API_TABLE_STEP_VERSION == 0 && HSA_IMAGE_API_TABLE_STEP_VERSION == 1);

#define SAME(ours, theirs) \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours().ours) == sizeof(Theirs().theirs))

namespace queues {
using Ours = QueueDescriptor;
using Theirs = hsa_amd_queue_create_desc_t;
static_assert(sizeof(Ours) == sizeof(Theirs));
SAME(version, version);
SAME(flags, flags);
SAME(engine, engine_type);
SAME(header_zeros, reserved_header);
SAME(ring_bytes, queue_size_bytes);
SAME(priority, priority);
SAME(on_error, callback);
SAME(data, callback_data);
SAME(queue, queue);
SAME(compute.mask, engine.compute.cu_mask);
SAME(compute.type, engine.compute.type);
SAME(compute.scratch_bytes, engine.compute.private_segment_size);
SAME(compute.mask_bits, engine.compute.cu_mask_count);
SAME(compute.zeros, engine.compute.reserved);
SAME(sdma.engine_id, engine.sdma.sdma_engine_id);
SAME(sdma.zeros, engine.sdma.reserved);
SAME(traffic_class, traffic_class);
SAME(zeros, reserved);
static_assert(kVersion == HSA_AMD_QUEUE_CREATE_DESC_VERSION);
static_assert(kRingOnDevice == HSA_AMD_QUEUE_CREATE_DEVICE_MEM_RING_BUF);
static_assert(kDescriptorOnDevice == HSA_AMD_QUEUE_CREATE_DEVICE_MEM_QUEUE_DESCRIPTOR);
static_assert(kCompute == HSA_AMD_QUEUE_ENGINE_COMPUTE && kSdma == HSA_AMD_QUEUE_ENGINE_SDMA && kAie == HSA_AMD_QUEUE_ENGINE_AIE);
static_assert(kAnyEngine == HSA_AMD_SDMA_ENGINE_ID_ANY && kDefaultScratch == HSA_AMD_PRIVATE_SEGMENT_SIZE_DEFAULT);
static_assert(kUseCount == HSA_QUEUE_INFO_USE_COUNT && kHardwareId == HSA_QUEUE_INFO_HW_ID);
static_assert(kEngineType == HSA_AMD_QUEUE_INFO_ENGINE_TYPE && sizeof(hsa_amd_queue_engine_t) == sizeof(uint32_t));
}  // namespace queues

namespace copies {
using Ours = Copy;
using Theirs = hsa_amd_memory_copy_op_t;
static_assert(sizeof(Ours) == sizeof(Theirs));
SAME(version, version);
SAME(type, type);
SAME(entries, num_entries);
SAME(traffic_class, traffic_class);
SAME(done, completion_signal);
SAME(from, src);
SAME(from_list, src_list);
SAME(from_agent, src_agent);
SAME(to_agent, dst_agent);
SAME(to_agent_list, dst_agent_list);
SAME(to, dst);
SAME(to_list, dst_list);
SAME(bytes, size);
SAME(bytes, src_size);
SAME(bytes_list, size_list);
SAME(swapped_bytes, dst_size);
SAME(zero, reserved1);
static_assert(offsetof(Ours, raw_wait_and_signal) == offsetof(Theirs, wait) && kVersion == HSA_AMD_MEMORY_COPY_OP_VERSION);
static_assert(kLinear == HSA_AMD_MEMORY_COPY_OP_LINEAR && kBroadcast == HSA_AMD_MEMORY_COPY_OP_LINEAR_BROADCAST);
static_assert(kSwap == HSA_AMD_MEMORY_COPY_OP_LINEAR_SWAP);
}  // namespace copies

// Each function takes arguments of the same sizes, in the same order.
template <class... Ours, class... Theirs> constexpr bool alike(hsa_status_t (*)(Ours...), hsa_status_t (*)(Theirs...)) {
  return ((sizeof(Ours) == sizeof(Theirs)) && ...);
}
static_assert(alike((QueueCreate*)nullptr, hsa_amd_queue_create));
static_assert(alike((Acquire*)nullptr, hsa_amd_counted_queue_acquire));
static_assert(alike((Release*)nullptr, hsa_amd_counted_queue_release));
static_assert(alike((BatchCopy*)nullptr, hsa_amd_memory_async_batch_copy));
