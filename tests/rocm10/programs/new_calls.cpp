// Calls each function that ROCm 10 adds, once and with zeros for arguments. It prints each name and
// status.
#include "program.h"

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  run(gpu, gpu.queue(64), 1);
  using Any = hsa_status_t(long, long, long, long, long, long, long, long, long);
#define X(name) printf("hsa_amd_" #name " %#x\n", exported<Any>("hsa_amd_" #name)(0, 0, 0, 0, 0, 0, 0, 0, 0));
  ROCM10_FUNCTIONS(X)
}
