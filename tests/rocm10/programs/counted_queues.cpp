// Acquires five counted queues of each priority, and runs a kernel on each. It prints their sizes,
// their use counts, which of them share a hardware queue, and the status of each mistake.
#include <map>
#include <set>

#include "program.h"

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  auto acquire = exported<Acquire>("hsa_amd_counted_queue_acquire");
  auto release = exported<Release>("hsa_amd_counted_queue_release");
  auto ask = [&](hsa_agent_t agent, uint32_t type, uint32_t priority, hsa_queue_t** queue) {
    return acquire(agent, type, priority, nullptr, nullptr, 0, queue);
  };
  std::vector<hsa_queue_t*> handles(15);
  // Hardware queues are printed by their order of appearance.
  std::map<uint32_t, size_t> numbers;
  auto print = [&] {
    for (hsa_queue_t* it : handles) {
      size_t number = numbers.emplace(info(it, kHardwareId), numbers.size()).first->second;
      printf("%zu:%u ", number, info(it, kUseCount));
    }
    puts("");
  };

  for (int i = 0; i < 15; i++) CHECK(ask(gpu.agent, HSA_QUEUE_TYPE_MULTI, i / 5, &handles[i]));
  REQUIRE(std::set(handles.begin(), handles.end()).size() == 15);
  print();
  for (int i = 0; i < 15; i++) run(gpu, handles[i], 1 + i);

  // The hardware queue that this leaves idle is kept, and is the next to be handed out.
  for (int i : {1, 3}) CHECK(release(handles[i]));
  for (int i : {1, 3}) CHECK(ask(gpu.agent, HSA_QUEUE_TYPE_MULTI, HSA_AMD_QUEUE_PRIORITY_LOW, &handles[i]));
  print();
  run(gpu, handles[3], 16);

  hsa_queue_t *plain = gpu.queue(64), *unused;
  const uint32_t mask = 1;
  printf("size %u; use count of a plain queue %d\n", handles[0]->size, info(plain, kUseCount));
  printf("priority %#x, mask %#x\n", hsa_amd_queue_set_priority(handles[0], HSA_AMD_QUEUE_PRIORITY_HIGH),
         hsa_amd_queue_cu_set_mask(handles[0], 32, &mask));
  printf("acquire %#x %#x %#x %#x %#x\n", ask(gpu.agent, HSA_QUEUE_TYPE_MULTI, 1, nullptr), ask(gpu.agent, HSA_QUEUE_TYPE_MULTI, 3, &unused),
         ask(gpu.agent, HSA_QUEUE_TYPE_COOPERATIVE, 1, &unused), ask(gpu.cpu, HSA_QUEUE_TYPE_MULTI, 1, &unused),
         ask({}, HSA_QUEUE_TYPE_MULTI, 1, &unused));
  printf("release %#x %#x\n", release(nullptr), release(plain));
  // One is still held at the end.
  for (int i = 1; i < 15; i++) CHECK(release(handles[i]));
  CHECK(hsa_shut_down());
}
