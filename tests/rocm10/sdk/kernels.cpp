// Reporting kernels as they are loaded, launched and ended.
#include <atomic>
#include <string>

#include "sdk.h"

using namespace sdk;

namespace {

// A kernel's id is the address of its descriptor.
hsa_status_t report_symbol(hsa_executable_t executable, hsa_executable_symbol_t handle, void*) {
  auto get = [&](hsa_executable_symbol_info_t what, void* value) { core.hsa_executable_symbol_get_info_fn(handle, what, value); };
  hsa_symbol_kind_t kind;
  get(HSA_EXECUTABLE_SYMBOL_INFO_TYPE, &kind);
  if (kind != HSA_SYMBOL_KIND_KERNEL) return HSA_STATUS_SUCCESS;
  uint32_t length;
  get(HSA_EXECUTABLE_SYMBOL_INFO_NAME_LENGTH, &length);
  char* name = new char[length + 1]{};
  get(HSA_EXECUTABLE_SYMBOL_INFO_NAME, name);
  Symbol symbol{};
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &symbol.address);
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &symbol.lds_bytes);
  get(HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &symbol.scratch_bytes);
  symbol.kernel = symbol.address, symbol.code_object = executable.handle, symbol.name = name;
  report(kCodeObject, kKernelSymbol, kBegin, &symbol);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t freeze(hsa_executable_t executable, const char* options) {
  hsa_status_t status = core.hsa_executable_freeze_fn(executable, options);
  return status ? status : core.hsa_executable_iterate_symbols_fn(executable, report_symbol, nullptr);
}

struct Flight {
  Dispatch dispatch;
  hsa_agent_t agent;
  hsa_signal_t ours, theirs;
};

bool on_end(hsa_signal_value_t, void* data) {
  Flight* flight = (Flight*)data;
  hsa_amd_profiling_dispatch_time_t time{};
  amd.hsa_amd_profiling_get_dispatch_time_fn(flight->agent, flight->ours, &time);
  flight->dispatch.start = time.start, flight->dispatch.end = time.end;
  report(kKernelDispatch, kComplete, kNoPhase, &flight->dispatch);
  if (auto* theirs = (amd_signal_t*)flight->theirs.handle) {
    auto* ours = (amd_signal_t*)flight->ours.handle;
    theirs->start_ts = ours->start_ts, theirs->end_ts = ours->end_ts;
    core.hsa_signal_subtract_screlease_fn(flight->theirs, 1);
  }
  core.hsa_signal_destroy_fn(flight->ours);
  delete flight;
  return false;
}

}  // namespace

void follow_kernels(HsaApiTable* table) { table->core_->hsa_executable_freeze_fn = freeze; }

void trace(hsa_kernel_dispatch_packet_t& packet, hsa_agent_t agent, uint64_t queue_id) {
  static std::atomic<uint64_t> dispatches;
  if ((packet.header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) return;
  uint32_t gpu_id;
  core.hsa_agent_get_info_fn(agent, hsa_agent_info_t(HSA_AMD_AGENT_INFO_DRIVER_UID), &gpu_id);
  Flight* flight = new Flight{{}, agent, {}, packet.completion_signal};
  flight->dispatch.info = {sizeof(DispatchInfo),
                           gpu_id,
                           queue_id,
                           packet.kernel_object,
                           ++dispatches,
                           packet.private_segment_size,
                           packet.group_segment_size,
                           {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
                           {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z}};
  report(kKernelDispatch, kEnqueue, kBegin, &flight->dispatch);
  report(kKernelDispatch, kEnqueue, kEnd, &flight->dispatch);
  core.hsa_signal_create_fn(1, 0, nullptr, &flight->ours);
  packet.completion_signal = flight->ours;
  amd.hsa_amd_signal_async_handler_fn(flight->ours, HSA_SIGNAL_CONDITION_LT, 1, on_end, flight);
}
