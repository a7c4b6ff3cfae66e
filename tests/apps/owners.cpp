// Copies between kinds of memory, naming agents that do not own them. Needs two GPUs. For each copy
// it prints its bytes and the true owners of its source and destination: 0 is the host, 1 and 2 are
// the GPUs.
#include "hsa_app.h"

const size_t kBytes = 2 << 20;
std::vector<hsa_agent_t> agents;

struct Memory {
  char* at;
  int owner;
};

hsa_amd_memory_pool_t pool_of(int owner) {
  auto first_global = [](hsa_amd_memory_pool_t pool, void* found) {
    hsa_amd_segment_t segment;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    *(hsa_amd_memory_pool_t*)found = pool;
    return segment == HSA_AMD_SEGMENT_GLOBAL ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
  };
  hsa_amd_memory_pool_t pool;
  hsa_amd_agent_iterate_memory_pools(agents[owner], first_global, &pool);
  return pool;
}

Memory from_pool(int owner) {
  void* at;
  CHECK(hsa_amd_memory_pool_allocate(pool_of(owner), kBytes, 0, &at));
  CHECK(hsa_amd_agents_allow_access(2, &agents[1], nullptr, at));
  return {(char*)at, owner};
}

Memory locked() {
  void* at;
  CHECK(hsa_amd_memory_lock(calloc(kBytes, 1), kBytes, nullptr, 0, &at));
  return {(char*)at, 0};
}

// The mapping keeps the memory once its handle is released.
Memory mapped(char* at, int owner) {
  hsa_amd_vmem_alloc_handle_t handle;
  hsa_amd_memory_access_desc_t access{HSA_ACCESS_PERMISSION_RW, agents[owner]};
  CHECK(hsa_amd_vmem_handle_create(pool_of(owner), kBytes, MEMORY_TYPE_PINNED, 0, &handle));
  CHECK(hsa_amd_vmem_map(at, kBytes, 0, handle, 0));
  CHECK(hsa_amd_vmem_set_access(at, kBytes, &access, 1));
  CHECK(hsa_amd_vmem_handle_release(handle));
  return {at, owner};
}

template <class Submit>
void copy(Memory from, Memory to, Submit submit) {
  static uint32_t bytes = 0;
  bytes += 64;
  hsa_signal_t done = new_signal();
  CHECK(submit(from.at + 4096, to.at + 4096, bytes, done));
  wait(done);
  printf("%u %d %d\n", bytes, from.owner, to.owner);
}

void linear(Memory from, Memory to, int named_from, int named_to) {
  copy(from, to, [&](char* from, char* to, uint32_t bytes, hsa_signal_t done) {
    return hsa_amd_memory_async_copy(to, agents[named_to], from, agents[named_from], bytes, 0, nullptr, done);
  });
}

void rectangle(Memory from, Memory to) {
  copy(from, to, [&](char* from, char* to, uint32_t bytes, hsa_signal_t done) {
    hsa_pitched_ptr_t source{from, 16384, 16384}, destination{to, 16384, 16384};
    hsa_dim3_t origin{}, size{bytes / 2, 2, 1};
    source.slice = destination.slice = 2 * source.pitch;
    return hsa_amd_memory_async_copy_rect(&destination, &origin, &source, &origin, &size, agents[1], hsaDeviceToDevice, 0, nullptr, done);
  });
}

int main() {
  CHECK(hsa_init());
  CHECK(hsa_iterate_agents([](hsa_agent_t agent, void*) { return agents.push_back(agent), HSA_STATUS_SUCCESS; }, nullptr));
  char* range;
  CHECK(hsa_amd_vmem_address_reserve((void**)&range, 2 * kBytes, 0, 0));
  Memory host = from_pool(0), first = from_pool(1), second = from_pool(2);
  // ROCr knows nothing of this memory, as of all that a driver with SVM has locked.
  Memory pageable{(char*)calloc(kBytes, 1), 0};
  for (Memory memory : {host, locked(), pageable, second, mapped(range, 1), mapped(range + kBytes, 2)}) {
    linear(memory, first, 1, 1);
    linear(first, memory, 1, 1);
    rectangle(memory, first);
  }
  linear(host, second, 1, 0);
  linear(first, second, 0, 1);
  linear(pageable, first, 0, 1);

  CHECK(hsa_amd_vmem_unmap(range, kBytes));
  linear(mapped(range, 2), host, 1, 1);
}
