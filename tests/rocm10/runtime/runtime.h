// What the parts of the stand-in for ROCm 10's runtime share.
#pragma once
#include <cstring>

#include "../tables.h"

// ROCr 7.2's own entries. Calls through them pass no tool, like those inside a real ROCr.
extern CoreApiTable core;
extern AmdExtTable amd;

// The AMD table that tools and applications get.
AmdExtTable* presented();

// Whether the variable ROCM10_STAND_IN has this word.
bool asked_for(const char* word);

// A function of a loaded library, past the stand-in's own of that name.
void* function_of(const char* library, const char* name);
#define REAL(library, name) ((decltype(name)*)function_of(library, #name))
constexpr char kRocr[] = "libhsa-runtime64.so.1";

[[noreturn]] void give_up(const char* cause);

// Offers ROCr's table to a profiler, as AMD's builds do through rocprofiler-register.
void register_table(HsaApiTable* table);

void add_queue_functions(AmdExtTable* table);
void add_counted_queue_functions(AmdExtTable* table);
void add_copy_functions(AmdExtTable* table);
void forget_counted_queues();

rocm10::QueueCreate create_queues;

// Whether the agent is valid, and a GPU.
inline bool is_gpu(hsa_agent_t agent) {
  hsa_device_type_t type;
  return core.hsa_agent_get_info_fn(agent, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS && type == HSA_DEVICE_TYPE_GPU;
}

// The fine-grained memory of the CPU nearest to a GPU.
inline hsa_amd_memory_pool_t system_pool(hsa_agent_t gpu) {
  hsa_agent_t cpu;
  core.hsa_agent_get_info_fn(gpu, hsa_agent_info_t(HSA_AMD_AGENT_INFO_NEAREST_CPU), &cpu);
  auto match = [](hsa_amd_memory_pool_t pool, void* found) {
    uint32_t flags = 0;
    amd.hsa_amd_memory_pool_get_info_fn(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if (flags == HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED) *(hsa_amd_memory_pool_t*)found = pool;
    return HSA_STATUS_SUCCESS;
  };
  hsa_amd_memory_pool_t pool{};
  amd.hsa_amd_agent_iterate_memory_pools_fn(cpu, match, &pool);
  return pool;
}
