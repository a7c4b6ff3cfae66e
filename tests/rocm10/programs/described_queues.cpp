// Makes queues with hsa_amd_queue_create, rightly and wrongly, and prints each status. The last
// line has the flags that the compute queues' descriptors were left with.
#include <functional>

#include "program.h"

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  auto create = exported<QueueCreate>("hsa_amd_queue_create");
  const uint32_t mask[] = {0xff00ff, 0xf};

  // One call, in which the second and the fifth fail.
  std::vector<QueueDescriptor> all(7, compute_queue(256));
  all[0].priority = HSA_AMD_QUEUE_PRIORITY_LOW;
  all[1].engine = kAie;
  all[2] = compute_queue(1024, HSA_AMD_QUEUE_PRIORITY_HIGH);
  all[2].compute.mask = mask, all[2].compute.mask_bits = 64;
  all[3].engine = kSdma, all[3].sdma = {kAnyEngine};
  all[4].version = 2;
  all[5].compute.type = HSA_QUEUE_TYPE_SINGLE;
  all[6].compute.type = HSA_QUEUE_TYPE_COOPERATIVE;
  for (auto& it : all) it.flags = kRingOnDevice | kDescriptorOnDevice, it.queue = (hsa_queue_t*)&gpu;
  REQUIRE(create(gpu.agent, all.data(), all.size()) == HSA_STATUS_ERROR_INVALID_QUEUE_CREATION);
  REQUIRE(!all[1].queue && !all[4].queue && all[0].queue->size == 256 && all[2].queue->size == 1024);
  REQUIRE(all[2].priority == HSA_AMD_QUEUE_PRIORITY_HIGH && all[2].compute.mask == mask && all[2].compute.mask_bits == 64);
  for (int i : {0, 2, 5, 6}) run(gpu, all[i].queue, 1 + i);

  // Its size and indexes are bytes, and it holds no AQL.
  hsa_queue_t* sdma = all[3].queue;
  REQUIRE(sdma->size == all[3].ring_bytes && info(sdma, kEngineType) == kSdma && all[3].flags == (kRingOnDevice | kDescriptorOnDevice));
  REQUIRE(hsa_queue_add_write_index_relaxed(sdma, 28) == 0);
  hsa_signal_store_screlease(sdma->doorbell_signal, 28);
  for (auto& it : all)
    if (it.queue) CHECK(hsa_queue_destroy(it.queue));

  std::pair<const char*, std::function<void(QueueDescriptor&)>> mistakes[] = {
      {"no version", [](auto& it) { it.version = 0; }},
      {"no size", [](auto& it) { it.ring_bytes = 0; }},
      {"less than a packet", [](auto& it) { it.ring_bytes = 32; }},
      {"too few packets", [](auto& it) { it.ring_bytes = 128; }},
      {"an odd size", [](auto& it) { it.ring_bytes += 8; }},
      {"too many packets", [](auto& it) { it.ring_bytes = 1 << 30; }},
      {"an unknown priority", [](auto& it) { it.priority = 3; }},
      {"an unknown engine", [](auto& it) { it.engine = 3; }},
      {"an unknown type", [](auto& it) { it.compute.type = 3; }},
      {"a traffic class", [](auto& it) { it.traffic_class = 1; }},
      {"a reserved byte in the header", [](auto& it) { it.header_zeros[2] = 1; }},
      {"a reserved word for compute", [](auto& it) { it.compute.zeros[0] = 1; }},
      {"a reserved byte at the end", [](auto& it) { it.zeros[19] = 1; }},
      {"bits without a mask", [](auto& it) { it.compute.mask_bits = 32; }},
      {"a mask without bits", [&](auto& it) { it.compute.mask = mask; }},
      {"half a word of mask", [&](auto& it) { it.compute.mask = mask, it.compute.mask_bits = 16; }},
      {"too much scratch", [](auto& it) { it.compute.scratch_bytes = 1 << 20; }},
      {"an SDMA engine that is not there", [](auto& it) { it.engine = kSdma, it.sdma = {99}; }},
  };
  for (auto& [name, spoil] : mistakes) {
    QueueDescriptor wanted = compute_queue(256);
    wanted.queue = (hsa_queue_t*)&gpu;
    spoil(wanted);
    hsa_status_t status = create(gpu.agent, &wanted, 1);
    REQUIRE(status != HSA_STATUS_SUCCESS && !wanted.queue);
    printf("%s: %#x\n", name, status);
  }
  QueueDescriptor right = compute_queue(256);
  printf("no descriptors: %#x %#x\n", create(gpu.agent, nullptr, 1), create(gpu.agent, &right, 0));
  printf("no GPU: %#x %#x\n", create({}, &right, 1), create(gpu.cpu, &right, 1));
  printf("%d %d %d %d\n", all[0].flags, all[2].flags, all[5].flags, all[6].flags);
  CHECK(hsa_shut_down());
}
