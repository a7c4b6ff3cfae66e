// What ROCm 10 adds to ROCm 7.2's HSA interface. hsa_layouts.cpp holds it against AMD's headers.
#pragma once
#include <dlfcn.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstddef>
#include <cstdint>

// The entries that the AMD table gains, in its order.
#define ROCM10_FUNCTIONS(X)          \
  X(counted_queue_acquire)           \
  X(counted_queue_release)           \
  X(memory_async_batch_copy)         \
  X(agent_preload)                   \
  X(svm_discard_batch_async)         \
  X(signal_get_event_id)             \
  X(external_semaphore_handle_open)  \
  X(external_semaphore_handle_close) \
  X(vmem_export_fabric_handle)       \
  X(vmem_import_fabric_handle)       \
  X(queue_create)                    \
  X(queue_signal_external_semaphore) \
  X(queue_wait_external_semaphore)   \
  X(image_create_v2)                 \
  X(interop_map_buffer_with_size)

namespace rocm10 {

constexpr uint32_t kStep = 0x12, kEntries = 91, kEntriesOfRocm72 = 76;
constexpr size_t kTableHeaderBytes = 16;

enum class Entry {
  last_of_rocm_7_2 = kEntriesOfRocm72 - 1,
#define X(name) name,
  ROCM10_FUNCTIONS(X)
#undef X
};

constexpr size_t offset_of(Entry entry) { return kTableHeaderBytes + sizeof(void*) * size_t(entry); }

using OnError = void (*)(hsa_status_t, hsa_queue_t*, void*);

constexpr uint16_t kVersion = 1, kRingOnDevice = 1, kDescriptorOnDevice = 2;
constexpr uint8_t kCompute = 0, kSdma = 1, kAie = 2;
constexpr uint32_t kAnyEngine = UINT32_MAX, kDefaultScratch = UINT32_MAX;
// Attributes of hsa_amd_queue_get_info.
constexpr int kUseCount = 2, kHardwareId = 3, kEngineType = 13;

struct QueueDescriptor {
  uint16_t version, flags;
  uint8_t engine, header_zeros[3];
  uint32_t ring_bytes, priority;
  OnError on_error;
  void* data;
  hsa_queue_t* queue;
  union {
    struct {
      const uint32_t* mask;
      uint32_t type, scratch_bytes, mask_bits, zeros[3];
    } compute;
    struct {
      uint32_t engine_id, zeros[7];
    } sdma;
  };
  uint32_t traffic_class;
  uint8_t zeros[20];
};

constexpr uint16_t kLinear = 0, kBroadcast = 1, kSwap = 2;

// With entries, the lists take the place of the single values; a broadcast keeps its one source and
// size.
struct Copy {
  uint16_t version, type, entries, traffic_class;
  hsa_signal_t done;
  union { void* from; void** from_list; };
  hsa_agent_t from_agent;
  union { hsa_agent_t to_agent; hsa_agent_t* to_agent_list; };
  union { void* to; void** to_list; };
  union { size_t bytes; size_t* bytes_list; };
  size_t swapped_bytes;
  uint64_t raw_wait_and_signal[7], zero;
};

using QueueCreate = hsa_status_t(hsa_agent_t, QueueDescriptor*, uint32_t count);
using Acquire = hsa_status_t(hsa_agent_t, uint32_t type, uint32_t priority, OnError, void*, uint64_t flags, hsa_queue_t**);
using Release = hsa_status_t(hsa_queue_t*);
using BatchCopy = hsa_status_t(const Copy*, uint32_t count, uint32_t dependency_count, const hsa_signal_t* dependencies);

template <class Function> Function*& entry(void* amd_table, Entry which) {
  return *(Function**)((char*)amd_table + offset_of(which));
}

// Programs are linked with ROCm 7.2, so they look the new functions up.
template <class Function> Function* exported(const char* name) { return (Function*)dlsym(RTLD_DEFAULT, name); }

inline QueueDescriptor compute_queue(uint32_t packets, uint32_t priority = HSA_AMD_QUEUE_PRIORITY_NORMAL) {
  QueueDescriptor descriptor{};
  descriptor.version = kVersion;
  descriptor.ring_bytes = packets * sizeof(hsa_kernel_dispatch_packet_t);
  descriptor.priority = priority;
  descriptor.compute.type = HSA_QUEUE_TYPE_MULTI;
  descriptor.compute.scratch_bytes = kDefaultScratch;
  return descriptor;
}

}  // namespace rocm10
