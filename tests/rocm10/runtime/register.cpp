// rocprofiler-register's part: it offers ROCr's table to a profiler, and again when an SDK asks.
#include <cstdlib>

#include "runtime.h"

namespace {

using SetTable = int(const char* name, uint64_t version, uint64_t instance, void** tables, uint64_t count);

void* registered;
// The first one that is found gets every later offer.
SetTable* profiler;

bool is_set(const char* variable) {
  const char* value = getenv(variable);
  return value && *value;
}

// An SDK that is set up during an offer asks for another, which is refused.
int offer() {
  static bool is_offering;
  if (is_offering) return 1;
  bool is_wanted = is_set("ROCPROFILER_REGISTER_LIBRARY") || is_set("ROCPROFILER_REGISTER_FORCE_LOAD");
  if (!profiler && is_wanted) profiler = rocm10::exported<SetTable>("rocprofiler_set_api_table");
  is_offering = true;
  int result = registered && profiler ? profiler("hsa", 0, 0, &registered, 1) : 0;
  is_offering = false;
  return result;
}

}  // namespace

void register_table(HsaApiTable* table) {
  registered = table;
  offer();
}

EXPORT int rocprofiler_register_invoke_all_registrations() { return offer(); }
