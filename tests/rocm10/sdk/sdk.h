// What the parts of the stand-in for rocprofiler-sdk 1.4 share. It traces kernels and one HSA call,
// and cannot count.
#pragma once
#include "../tables.h"
#include "records.h"

// ROCr's entries as they were at the first offer.
extern CoreApiTable core;
extern AmdExtTable amd;
extern rocm10::QueueCreate* create_queues;

// Whether any client has asked for this kind of record.
bool is_wanted(uint32_t kind);
// Calls the clients that have asked for it and have started.
void report(uint32_t kind, uint32_t operation, uint32_t phase, void* payload);

void follow_kernels(HsaApiTable* table);
void follow_queues(HsaApiTable* table);

// Reports a dispatch, and gives its packet a signal by which its end is reported. Other packets
// stay as they are.
void trace(hsa_kernel_dispatch_packet_t& packet, hsa_agent_t agent, uint64_t queue_id);
