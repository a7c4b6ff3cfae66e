// Stands in for AMD's builds of RCCL and HIP, which offer tables of their functions, and for
// Kokkos.
#include <dlfcn.h>

#include "hsa_app.h"

#define REQUIRE(condition) CHECK((condition) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR)

using Function = long (*)(long, long, long, long, long, long, long, long);
struct Table {
  size_t size = sizeof(Table);
  Function functions[9];
};

long sum(long a, long b, long c, long d, long e, long f, long g, long h) { return a + b + c + d + e + f + g + h; }

Table* offer(const char* name) {
  Table* table = new Table;
  for (auto& function : table->functions) function = sum;
  auto set = (int (*)(const char*, uint64_t, uint64_t, Table**, uint64_t))dlsym(RTLD_DEFAULT, "rocprofiler_set_api_table");
  set(name, 0, 0, &table, 1);
  return table;
}

int main() {
  // __hipRegisterFatBinary, before any runtime has started.
  REQUIRE(offer("hip_compiler")->functions[2](1, 2, 3, 4, 5, 6, 7, 8) == 36);
  Table* rccl = offer("rccl");
  CHECK(hsa_init());
  // ncclAllReduce.
  rccl->functions[1](1, 2, 3, 4, 5, 6, 7, 8);
  if (const char* path = getenv("KOKKOS_TOOLS_LIBS")) {
    void* tool = dlopen(path, RTLD_NOW);
    uint64_t id;
    ((void (*)(const char*, uint32_t, uint64_t*))dlsym(tool, "kokkosp_begin_parallel_for"))("axpy", 0, &id);
    ((void (*)(uint64_t))dlsym(tool, "kokkosp_end_parallel_for"))(id);
  }
}
