// What the programs that use ROCm 10's HSA functions share. Each takes a code object as its first
// argument.
#pragma once
#include "../../apps/hsa_app.h"
#include "../hsa.h"

#define REQUIRE(condition) CHECK((condition) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR)

using namespace rocm10;

// Zeroed memory of `owner`, which the GPU can reach. On the virtual GPU the host can reach all of
// it too.
inline char* allocate(const Gpu& gpu, hsa_agent_t owner, size_t bytes, uint32_t flags = 0) {
  auto first_global = [](hsa_amd_memory_pool_t pool, void* found) {
    hsa_amd_segment_t segment;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    *(hsa_amd_memory_pool_t*)found = pool;
    return segment == HSA_AMD_SEGMENT_GLOBAL ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
  };
  hsa_amd_memory_pool_t pool;
  REQUIRE(hsa_amd_agent_iterate_memory_pools(owner, first_global, &pool) == HSA_STATUS_INFO_BREAK);
  void* memory;
  CHECK(hsa_amd_memory_pool_allocate(pool, bytes, flags, &memory));
  CHECK(hsa_amd_agents_allow_access(1, &gpu.agent, nullptr, memory));
  return (char*)memset(memory, 0, bytes);
}

inline void run(const Gpu& gpu, hsa_queue_t* queue, uint32_t waves) {
  submit(queue, {gpu.dispatch(waves)});
  finish(queue);
}

inline uint32_t info(hsa_queue_t* queue, int attribute) {
  uint32_t value = 0;
  CHECK(hsa_amd_queue_get_info(queue, hsa_queue_info_attribute_t(attribute), &value));
  return value;
}
