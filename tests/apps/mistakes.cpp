// mistakes CODE_OBJECT MISTAKE: counts SQ_WAVES by hand on an MI210, and prints the count.
// The kernel has 40,000,000 waves. Each MISTAKE is one that a profiler could make.
#include <unistd.h>

#include <string>

#include "hsa_app.h"

constexpr uint32_t kGfxIndex = 0xc200, kControl = 0xd808, kSelect = 0xd9c0, kValue = 0xd1c0;
constexpr uint32_t kEngines = 8, kWaves = 40'000'000;

struct Commands {
  uint32_t *start, *end;

  void add(uint32_t opcode, std::vector<uint32_t> words) {
    *end++ = 3u << 30 | (words.size() - 1) << 16 | opcode << 8;
    for (uint32_t word : words) *end++ = word;
  }
  void set(uint32_t address, uint32_t value) { add(0x79, {address - 0xc000, value}); }

  // A vendor packet that runs what has been added since the last one.
  Packet packet(uint16_t bits) {
    uint32_t words[16] = {bits | 1u << 16, 3u << 30 | 2 << 16 | 0x3f << 8, uint32_t(uint64_t(start)),
                          uint32_t(uint64_t(start) >> 32), uint32_t(end - start) | 1 << 23, 10};
    Packet packet;
    memcpy(&packet, words, sizeof packet);
    start = end;
    return packet;
  }
};

static uint32_t* allocate(const Gpu& gpu, hsa_agent_t owner, uint32_t pool_flags, uint32_t flags, bool allow) {
  struct Search { uint32_t flags; hsa_amd_memory_pool_t pool; } search{pool_flags, {}};
  auto match = [](hsa_amd_memory_pool_t pool, void* data) {
    uint32_t flags = 0;
    hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if (flags == ((Search*)data)->flags) ((Search*)data)->pool = pool;
    return HSA_STATUS_SUCCESS;
  };
  CHECK(hsa_amd_agent_iterate_memory_pools(owner, match, &search));
  void* memory;
  CHECK(hsa_amd_memory_pool_allocate(search.pool, 4096, flags, &memory));
  if (allow) CHECK(hsa_amd_agents_allow_access(1, &gpu.agent, nullptr, memory));
  return (uint32_t*)memset(memory, 0, 4096);
}

static void on_error(hsa_status_t status, hsa_queue_t*, void*) {
  printf("queue error %#x\n", status);
  fflush(stdout);
  _exit(0);
}

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  std::string mistake = argv[2];
  const uint32_t fine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED, executable = HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG;
  const uint32_t kernarg = fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
  uint32_t* memory = mistake == "malloc" ? (uint32_t*)calloc(1, 4096)
                                         : allocate(gpu, gpu.cpu, fine, mistake == "not-executable" ? 0 : executable, true);
  uint32_t* results = mistake == "vram" ? allocate(gpu, gpu.agent, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 0, true)
                                        : allocate(gpu, gpu.cpu, kernarg, executable, mistake != "no-access");
  Commands commands{memory, memory};

  commands.set(kGfxIndex, 0xe0000000);
  commands.set(kSelect, 4);
  commands.add(0x76, {0x20b, 1});
  Packet enable = commands.packet(kBarrierBit);
  commands.set(kControl, 0);
  commands.set(kControl, 1);
  Packet start = commands.packet(kBarrierBit);
  commands.set(kControl, 0x401);
  for (uint32_t engine = 0; engine < kEngines; engine++) {
    uint64_t target = uint64_t(results + engine);
    commands.set(kGfxIndex, 0x60000000 | engine << 16);
    commands.add(0x40, {5 << 8, kValue, 0, uint32_t(target), uint32_t(target >> 32)});
  }
  Packet read = commands.packet(mistake == "no-barrier" ? 0 : kBarrierBit);
  if (mistake == "malformed") start.header = 9;

  hsa_queue_t *queue = gpu.queue(64, on_error), *other = gpu.queue(64, on_error);
  submit(queue, {enable, start});
  finish(queue);
  if (mistake == "unserialised") {
    submit(other, {enable, gpu.dispatch(5)});
    finish(other);
  }
  submit(queue, {gpu.dispatch(kWaves), read});
  finish(queue);
  uint32_t sum = 0;
  for (uint32_t engine = 0; engine < kEngines; engine++) sum += results[engine];
  printf("%u\n", sum);
}
