// What SDKs from 1.3.5 on do with hsa_amd_queue_create when they need intercept queues.
#pragma once
#include <cstdlib>

#include "../tables.h"

// Destroys each compute queue that was made, and makes another in its place. Priority and CU mask
// are lost.
inline void replace_queues(hsa_agent_t agent, rocm10::QueueDescriptor* descriptors, uint32_t count,
                           decltype(hsa_queue_destroy)* destroy, decltype(hsa_queue_create)* create) {
  for (uint32_t i = 0; descriptors && i < count; i++) {
    auto& made = descriptors[i];
    if (!made.queue || made.engine != rocm10::kCompute) continue;
    destroy(made.queue);
    if (create(agent, made.ring_bytes / sizeof(hsa_kernel_dispatch_packet_t), made.compute.type, made.on_error, made.data,
               made.compute.scratch_bytes, UINT32_MAX, &made.queue))
      abort();
    made.flags &= ~(rocm10::kRingOnDevice | rocm10::kDescriptorOnDevice);
  }
}
