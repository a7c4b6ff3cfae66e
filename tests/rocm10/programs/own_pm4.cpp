// Sends 37 PM4 packets between two kernels. They could launch kernels of their own; these hold a
// NOP.
#include "program.h"

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  hsa_queue_t* queue = gpu.queue(256);
  auto header = [](uint32_t opcode, uint32_t words) { return 3u << 30 | (words - 2) << 16 | opcode << 8; };
  auto* commands = (uint32_t*)allocate(gpu, gpu.cpu, 4096, HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG);
  commands[0] = header(0x10, 2);
  uint64_t address = uint64_t(commands);
  uint32_t words[16] = {kBarrierBit | 1u << 16, header(0x3f, 4), uint32_t(address), uint32_t(address >> 32), 2 | 1 << 23, 10};
  Packet jump;
  memcpy(&jump, words, sizeof jump);
  run(gpu, queue, 1);
  for (int i = 0; i < 37; i++) submit(queue, {jump});
  run(gpu, queue, 2);
  CHECK(hsa_shut_down());
}
