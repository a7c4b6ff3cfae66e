// Gives ROCr 7.2 the AMD table of ROCm 10, before any tool sees it, and exports the new functions.
#include <cstdio>
#include <cstdlib>
#include <string>

#include "runtime.h"

using namespace rocm10;

CoreApiTable core;
AmdExtTable amd;

namespace {

// With "long-table": a release that is yet to come.
constexpr uint32_t kFutureEntries = 120, kFutureStep = 0x30;

union Table {
  AmdExtTable known;
  struct {
    ApiTableVersion version;
    void* entries[kFutureEntries];
  };
};

Table table, table_without_tools;
HsaApiTable* root;

hsa_status_t unsupported() { return hsa_status_t(HSA_STATUS_ERROR_NOT_SUPPORTED); }

hsa_status_t preload(hsa_agent_t agent, uint64_t) { return is_gpu(agent) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_AGENT; }

hsa_status_t event_id(hsa_signal_t signal, uint32_t* id) {
  if (!signal.handle || !id) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  *id = ((amd_signal_t*)signal.handle)->event_id;
  return HSA_STATUS_SUCCESS;
}

// ROCr's exported functions keep the address of the AMD table. They take it anew at each hsa_init.
void point_exports_at_the_table() {
  root->core_->hsa_init_fn = [] { return HSA_STATUS_SUCCESS; };
  REAL(kRocr, hsa_init)();
  root->core_->hsa_init_fn = core.hsa_init_fn;
}

}  // namespace

AmdExtTable* presented() { return &table.known; }

bool asked_for(const char* word) {
  const char* words = getenv("ROCM10_STAND_IN");
  return words && strstr(words, word);
}

void give_up(const char* cause) {
  fprintf(stderr, "the stand-in for ROCm 10: %s\n", cause);
  abort();
}

void* function_of(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOLOAD | RTLD_LAZY);
  if (!handle) give_up("a library that it stands in front of is not loaded");
  return dlsym(handle, name);
}

// ROCr starts the tools that it finds by this number, the lowest first.
EXPORT const uint32_t HSA_AMD_TOOL_PRIORITY = 0;

// Those of HSA_TOOLS_LIB come earlier still, so the stand-in heads that list while ROCr reads it.
EXPORT hsa_status_t hsa_init() {
  const char* tools = getenv("HSA_TOOLS_LIB");
  if (!tools || root) return REAL(kRocr, hsa_init)();
  std::string before = tools;
  Dl_info self;
  dladdr(&table, &self);
  setenv("HSA_TOOLS_LIB", (self.dli_fname + (" " + before)).c_str(), 1);
  hsa_status_t status = REAL(kRocr, hsa_init)();
  setenv("HSA_TOOLS_LIB", before.c_str(), 1);
  return status;
}

EXPORT bool OnLoad(HsaApiTable* tables, uint64_t, uint64_t, const char* const*) {
  root = tables;
  core = *root->core_;
  amd = *root->amd_ext_;
  if (amd.version.minor_id != offset_of(Entry::counted_queue_acquire)) give_up("the ROCr below it is not that of ROCm 7.2");

  bool is_long = asked_for("long-table");
  for (void*& function : table.entries) function = (void*)unsupported;
  table.known = amd;
  table.version.minor_id = kTableHeaderBytes + sizeof(void*) * (is_long ? kFutureEntries : kEntries);
  table.version.step_id = is_long ? kFutureStep : kStep;
  entry<decltype(preload)>(&table, Entry::agent_preload) = preload;
  entry<decltype(event_id)>(&table, Entry::signal_get_event_id) = event_id;
  add_queue_functions(&table.known);
  add_counted_queue_functions(&table.known);
  add_copy_functions(&table.known);
  table_without_tools = table;

  root->amd_ext_ = &table.known;
  point_exports_at_the_table();
  if (!asked_for("unregistered")) register_table(root);
  return true;
}

EXPORT void OnUnload() {
  forget_counted_queues();
  root = nullptr;
}

// Does what a careless tool would: puts the runtime's own entries back, whoever had replaced them.
EXPORT void rocm10_restore_tables() {
  *root->core_ = core;
  table = table_without_tools;
}

// Each export jumps to its entry, with whatever arguments it was given.
using Word = uintptr_t;
using Any = hsa_status_t(Word, Word, Word, Word, Word, Word, Word, Word, Word);
#define X(name)                                                                                                \
  EXPORT hsa_status_t hsa_amd_##name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i) { \
    return root ? entry<Any>(&table, Entry::name)(a, b, c, d, e, f, g, h, i) : HSA_STATUS_ERROR_NOT_INITIALIZED; \
  }
ROCM10_FUNCTIONS(X)
