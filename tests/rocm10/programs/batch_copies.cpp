// Copies with hsa_amd_memory_async_batch_copy, and checks the memory and the signals. Each entry
// has a size of its own, in KiB: 1 to 3 share a signal, 4 to 6 are one operation, 7 is broadcast to
// two, and 8 to 10 are swapped.
#include <unistd.h>

#include <algorithm>

#include "program.h"

static bool is_all(const char* memory, size_t kib, char value) { return std::count(memory, memory + 1024 * kib, value) == long(1024 * kib); }

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  auto batch = exported<BatchCopy>("hsa_amd_memory_async_batch_copy");
  auto filled = [&](hsa_agent_t owner, char value) { return (char*)memset(allocate(gpu, owner, 16384), value, 16384); };
  auto copy = [](uint16_t type, void* from, hsa_agent_t from_agent, void* to, hsa_agent_t to_agent, size_t kib, hsa_signal_t done) {
    Copy it{kVersion, type};
    it.done = done, it.from = from, it.from_agent = from_agent, it.to = to, it.to_agent = to_agent, it.bytes = 1024 * kib;
    return it;
  };
  run(gpu, gpu.queue(64), 1);

  // As AMD's header has it: one signal, which starts at the number of operations.
  hsa_signal_t shared = new_signal(), go = new_signal();
  hsa_signal_store_relaxed(shared, 3);
  std::vector<Copy> singles;
  for (int kib = 1; kib <= 3; kib++) singles.push_back(copy(kLinear, filled(gpu.cpu, kib), gpu.cpu, filled(gpu.agent, 0), gpu.agent, kib, shared));
  CHECK(batch(singles.data(), 3, 1, &go));
  usleep(20'000);
  REQUIRE(hsa_signal_load_scacquire(shared) == 3 && singles[2].done.handle == shared.handle);
  hsa_signal_store_screlease(go, 0);
  wait(shared);
  for (int kib = 1; kib <= 3; kib++) REQUIRE(is_all((char*)singles[kib - 1].to, kib, kib));

  // As HIP does it: a signal for each operation, and lists that are gone once the call returns.
  char* host[7];
  char* device[5];
  for (int i = 0; i < 7; i++) host[i] = filled(gpu.cpu, 10 + i);
  for (int i = 0; i < 5; i++) device[i] = filled(gpu.agent, 20 + i);
  char* second = filled(gpu.agent, 0);
  std::vector<void*> from{device[0], device[0], device[1], device[3], device[4]}, to{host[0], host[1], host[2], host[3], second, host[5], host[6]};
  std::vector<hsa_agent_t> agents{gpu.cpu, gpu.cpu, gpu.cpu, gpu.cpu, gpu.agent, gpu.cpu, gpu.cpu};
  std::vector<size_t> sizes{4096, 5120, 6144, 9216, 10240};
  Copy each[] = {copy(kLinear, &from[0], gpu.agent, &to[0], {}, 0, new_signal()), copy(kBroadcast, device[1], gpu.agent, &to[3], {}, 7, new_signal()),
                 copy(kSwap, device[2], gpu.agent, host[4], gpu.cpu, 8, new_signal()), copy(kSwap, &from[3], gpu.agent, &to[5], {}, 0, new_signal()),
                 copy(kLinear, device[0], gpu.agent, host[0], gpu.cpu, 0, new_signal())};
  each[0].entries = 3, each[0].to_agent_list = &agents[0], each[0].bytes_list = &sizes[0];
  each[1].entries = 2, each[1].to_agent_list = &agents[3];
  each[2].swapped_bytes = each[2].bytes;
  each[3].entries = 2, each[3].to_agent_list = &agents[5], each[3].bytes_list = &sizes[3];
  hsa_signal_store_relaxed(go, 1);
  CHECK(batch(each, 5, 1, &go));
  from.assign(5, nullptr), to.assign(7, nullptr), agents.assign(7, {}), sizes.assign(5, 0);
  hsa_signal_store_screlease(go, 0);
  for (int i = 0; i < 4; i++) wait(each[i].done);
  REQUIRE(is_all(host[0], 4, 20) && is_all(host[1], 5, 20) && is_all(host[2], 6, 21) && is_all(host[3], 7, 21) && is_all(second, 7, 21));
  for (int i = 0; i < 3; i++) REQUIRE(is_all(host[4 + i], 8 + i, 22 + i) && is_all(device[2 + i], 8 + i, 14 + i));

  // One wrong operation stops them all.
  hsa_signal_t untouched = new_signal();
  Copy refused[] = {copy(kLinear, host[0], gpu.cpu, device[0], gpu.agent, 11, untouched), copy(kLinear, nullptr, gpu.cpu, device[0], gpu.agent, 12, untouched)};
  REQUIRE(batch(refused, 2, 0, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  REQUIRE(batch(nullptr, 1, 0, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT && batch(refused, 0, 0, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  refused[0].done = {};
  REQUIRE(batch(refused, 1, 0, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
  refused[1] = copy(kBroadcast, device[0], gpu.agent, nullptr, {}, 13, untouched);
  refused[1].entries = 2;
  REQUIRE(batch(&refused[1], 1, 0, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);

  // No signal falls further, and that of the empty copy not at all.
  usleep(20'000);
  for (hsa_signal_t it : {shared, each[0].done, each[1].done, each[2].done, each[3].done}) REQUIRE(hsa_signal_load_scacquire(it) == 0);
  REQUIRE(hsa_signal_load_scacquire(each[4].done) == 1 && hsa_signal_load_scacquire(untouched) == 1);
  CHECK(hsa_shut_down());
}
