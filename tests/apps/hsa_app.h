// What the programs that use HSA without HIP share: a GPU, a kernel, and writing packets.
#pragma once
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call)                                                      \
  do {                                                                   \
    if ((call) != HSA_STATUS_SUCCESS) {                                  \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #call); \
      exit(99);                                                          \
    }                                                                    \
  } while (0)

constexpr uint16_t kBarrierBit = 1 << HSA_PACKET_HEADER_BARRIER;
using Packet = hsa_kernel_dispatch_packet_t;

struct Gpu {
  hsa_agent_t cpu, agent;
  uint64_t kernel;

  // The code object has a kernel called "first".
  explicit Gpu(const char* code_object) {
    CHECK(hsa_init());
    auto sort = [](hsa_agent_t agent, void* self) {
      hsa_device_type_t type;
      hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);
      (type == HSA_DEVICE_TYPE_GPU ? ((Gpu*)self)->agent : ((Gpu*)self)->cpu) = agent;
      return HSA_STATUS_SUCCESS;
    };
    CHECK(hsa_iterate_agents(sort, this));
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    CHECK(hsa_code_object_reader_create_from_file(open(code_object, O_RDONLY), &reader));
    CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    CHECK(hsa_executable_load_agent_code_object(executable, agent, reader, nullptr, nullptr));
    CHECK(hsa_executable_freeze(executable, nullptr));
    CHECK(hsa_executable_get_symbol_by_name(executable, "first.kd", &agent, &symbol));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel));
  }

  hsa_queue_t* queue(uint32_t size, void (*on_error)(hsa_status_t, hsa_queue_t*, void*) = nullptr) const {
    hsa_queue_t* queue;
    CHECK(hsa_queue_create(agent, size, HSA_QUEUE_TYPE_MULTI, on_error, nullptr, UINT32_MAX, UINT32_MAX, &queue));
    return queue;
  }

  Packet dispatch(uint32_t waves, uint16_t bits = kBarrierBit, hsa_signal_t done = {}) const {
    Packet packet{};
    packet.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | bits;
    packet.setup = 1;
    packet.workgroup_size_x = 64;
    packet.grid_size_x = 64 * waves;
    packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_y = packet.grid_size_z = 1;
    packet.group_segment_size = 4;
    packet.kernel_object = kernel;
    packet.completion_signal = done;
    return packet;
  }
};

inline hsa_signal_t new_signal() {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(1, 0, nullptr, &signal));
  return signal;
}

inline void wait(hsa_signal_t signal) {
  while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) >= 1) {
  }
}

inline Packet barrier(hsa_signal_t done = {}, hsa_signal_t dependency = {}) {
  hsa_barrier_and_packet_t fields{};
  fields.header = HSA_PACKET_TYPE_BARRIER_AND | kBarrierBit;
  fields.dep_signal[0] = dependency;
  fields.completion_signal = done;
  Packet packet;
  memcpy(&packet, &fields, sizeof packet);
  return packet;
}

// Writes the packets from a reserved index on, and rings the doorbell once.
inline void publish(hsa_queue_t* queue, uint64_t first, const Packet* packets, size_t count) {
  while (first + count - hsa_queue_load_read_index_scacquire(queue) > queue->size) {
  }
  for (size_t i = 0; i < count; i++) {
    Packet* slot = (Packet*)queue->base_address + (first + i) % queue->size;
    memcpy((char*)slot + 4, (const char*)&packets[i] + 4, sizeof(Packet) - 4);
    __atomic_store_n((uint32_t*)slot, packets[i].header | packets[i].setup << 16, __ATOMIC_RELEASE);
  }
  hsa_signal_store_screlease(queue->doorbell_signal, first + count - 1);
}

inline void submit(hsa_queue_t* queue, const Packet* packets, size_t count) {
  publish(queue, hsa_queue_add_write_index_relaxed(queue, count), packets, count);
}

inline void submit(hsa_queue_t* queue, const std::vector<Packet>& packets) {
  submit(queue, packets.data(), packets.size());
}

inline void finish(hsa_queue_t* queue) {
  hsa_signal_t done = new_signal();
  submit(queue, {barrier(done)});
  wait(done);
  CHECK(hsa_signal_destroy(done));
}
