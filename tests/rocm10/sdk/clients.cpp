// Clients, which may join at any time, and what that does to ROCr's tables.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <list>
#include <string>
#include <vector>

#include "sdk.h"

using namespace sdk;

CoreApiTable core;
AmdExtTable amd;
rocm10::QueueCreate* create_queues;

namespace {

constexpr int kSuccess = 0, kError = 1;

struct Service {
  uint64_t context;
  uint32_t kind;
  std::vector<uint32_t> operations;
  Callback* callback;
  void* data;
  std::atomic<bool> is_started;
};

// Clients join while no other thread uses the GPU, so the list needs no lock.
auto& services = *new std::list<Service>;
uint64_t contexts;

int switch_context(uint64_t context, bool on) {
  for (Service& service : services)
    if (service.context == context) service.is_started = on;
  return kSuccess;
}

hsa_status_t traced_status_string(hsa_status_t status, const char** text) {
  report(kHsaCore, 0, kBegin, &status);
  hsa_status_t result = core.hsa_status_string_fn(status, text);
  report(kHsaCore, 0, kEnd, &status);
  return result;
}

// Saves the entries that it knows at the first offer, and puts them back at each later one.
void save_or_restore(HsaApiTable* table) {
  using namespace rocm10;
  static std::vector<char> first_amd;
  static ToolsApiTable first_tools;
  char* entries = (char*)table->amd_ext_;
  if (first_amd.empty()) {
    core = *table->core_;
    amd = *table->amd_ext_;
    create_queues = entry<QueueCreate>(entries, Entry::queue_create);
    first_amd.assign(entries, entries + kTableHeaderBytes + sizeof(void*) * kEntries);
    first_tools = *table->tools_;
  } else {
    *table->core_ = core;
    std::copy(first_amd.begin(), first_amd.end(), entries);
    *table->tools_ = first_tools;
  }
}

}  // namespace

bool is_wanted(uint32_t kind) {
  return std::any_of(services.begin(), services.end(), [&](Service& service) { return service.kind == kind; });
}

void report(uint32_t kind, uint32_t operation, uint32_t phase, void* payload) {
  for (Service& service : services) {
    auto& only = service.operations;
    uint64_t user_data = 0;
    if (service.is_started && service.kind == kind && (only.empty() || std::count(only.begin(), only.end(), operation)))
      service.callback({service.context, uint64_t(gettid()), {}, kind, operation, phase, payload}, &user_data, service.data);
  }
}

EXPORT int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, HsaApiTable** tables, uint64_t) {
  if (std::string(name) != "hsa") return kSuccess;
  save_or_restore(*tables);
  follow_kernels(*tables);
  if (is_wanted(kHsaCore)) (*tables)->core_->hsa_status_string_fn = traced_status_string;
  if (is_wanted(kKernelDispatch)) follow_queues(*tables);
  return kSuccess;
}

EXPORT int rocprofiler_force_configure(Configure* configure) {
  setenv("ROCPROFILER_REGISTER_FORCE_LOAD", "1", 1);
  uint64_t id[3] = {};
  Client* client = configure(10402, "1.4.2", 0, id);
  if (client) client->initialize(nullptr, client->data);
  return rocm10::exported<int()>("rocprofiler_register_invoke_all_registrations")();
}

EXPORT int rocprofiler_get_version(uint32_t* major, uint32_t* minor, uint32_t* patch) {
  *major = 1, *minor = 4, *patch = 2;
  return kSuccess;
}

EXPORT const char* rocprofiler_get_status_string(int status) { return status == kSuccess ? "success" : "the stand-in cannot do that"; }

EXPORT int rocprofiler_create_context(uint64_t* context) {
  *context = ++contexts;
  return kSuccess;
}

EXPORT int rocprofiler_start_context(uint64_t context) { return switch_context(context, true); }
EXPORT int rocprofiler_stop_context(uint64_t context) { return switch_context(context, false); }

EXPORT int rocprofiler_configure_callback_tracing_service(uint64_t context, uint32_t kind, const uint32_t* operations, size_t count,
                                                          Callback* callback, void* data) {
  Service& service = services.emplace_back();
  service.context = context, service.kind = kind, service.callback = callback, service.data = data;
  service.operations.assign(operations, operations + count);
  return kSuccess;
}

EXPORT int rocprofiler_query_callback_tracing_kind_name(uint32_t kind, const char** name, uint64_t*) {
  *name = kind == kHsaCore ? "HSA_CORE_API" : kind == kCodeObject ? "CODE_OBJECT" : kind == kKernelDispatch ? "KERNEL_DISPATCH" : nullptr;
  return *name ? kSuccess : kError;
}

// An agent's id is the driver's id of its GPU.
EXPORT int rocprofiler_query_available_agents(uint32_t version, int (*visit)(uint32_t, Agent**, size_t, void*), size_t, void* data) {
  std::vector<Agent*> gpus;
  for (uint64_t node = 0, id; std::ifstream("/sys/class/kfd/kfd/topology/nodes/" + std::to_string(node) + "/gpu_id") >> id; node++) {
    if (!id) continue;
    Agent* gpu = gpus.emplace_back(new Agent{});
    gpu->id = gpu->gpu_id = id, gpu->type = kGpu, gpu->name = gpu->vendor = gpu->product = "";
  }
  return visit(version, gpus.data(), gpus.size(), data);
}
