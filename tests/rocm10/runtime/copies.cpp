// hsa_amd_memory_async_batch_copy, made of ROCr 7.2's single copies.
//
// AMD's header says that all operations share one signal. ROCr only manages that for single linear
// copies: any other operation waits for its signal to fall back to 1, so HIP gives each a signal of
// its own. Indirect copies are refused, as on every GPU before gfx1250.
#include <vector>

#include "runtime.h"

using namespace rocm10;

namespace {

struct Piece {
  void* to;
  hsa_agent_t to_agent;
  void* from;
  hsa_agent_t from_agent;
  size_t bytes;
};

std::vector<Piece> entries_of(const Copy& copy) {
  if (!copy.entries) return {{copy.to, copy.to_agent, copy.from, copy.from_agent, copy.bytes}};
  std::vector<Piece> all;
  bool one_source = copy.type == kBroadcast;
  for (int i = 0; i < copy.entries; i++) {
    all.push_back({copy.to_list[i], copy.to_agent_list[i], one_source ? copy.from : copy.from_list[i], copy.from_agent,
                   one_source ? copy.bytes : copy.bytes_list[i]});
  }
  return all;
}

bool is_single_linear(const Copy& copy) { return copy.type == kLinear && !copy.entries; }

hsa_status_t check(const Copy& copy) {
  constexpr hsa_status_t kInvalid = HSA_STATUS_ERROR_INVALID_ARGUMENT;
  if (copy.version != kVersion || !copy.done.handle || !copy.from || !copy.to || copy.type > kSwap || copy.zero) return kInvalid;
  if (copy.swapped_bytes != (copy.type == kSwap && !copy.entries ? copy.bytes : 0)) return kInvalid;
  if (copy.entries ? !copy.to_agent_list || !copy.bytes_list : copy.type == kBroadcast) return kInvalid;
  for (const Piece& piece : entries_of(copy)) {
    if (!piece.to || !piece.from || (!piece.bytes && !is_single_linear(copy))) return kInvalid;
    if (!is_gpu(piece.from_agent) && (copy.type == kBroadcast || !is_gpu(piece.to_agent))) return HSA_STATUS_ERROR_INVALID_AGENT;
  }
  return HSA_STATUS_SUCCESS;
}

// A swap goes through a third buffer, which lasts as long as ROCr does.
std::vector<Piece> swapping(const std::vector<Piece>& pairs) {
  std::vector<Piece> all;
  for (auto [to, to_agent, from, from_agent, bytes] : pairs) {
    hsa_agent_t gpu = is_gpu(from_agent) ? from_agent : to_agent;
    void* spare;
    if (amd.hsa_amd_memory_pool_allocate_fn(system_pool(gpu), bytes, 0, &spare)) give_up("there is no memory for a swap");
    amd.hsa_amd_agents_allow_access_fn(1, &gpu, nullptr, spare);
    all.insert(all.end(), {{spare, gpu, to, to_agent, bytes}, {to, to_agent, from, from_agent, bytes}, {from, from_agent, spare, gpu, bytes}});
  }
  return all;
}

// The pieces run in turn. The last one has the operation's signal, and so gives it its times.
hsa_status_t submit(const Copy& copy, std::vector<hsa_signal_t> after) {
  if (!is_single_linear(copy) && core.hsa_signal_load_relaxed_fn(copy.done) != 1)
    give_up("ROCr would hang or end this batch copy early, since an operation's signal is not at 1");
  std::vector<Piece> pieces = copy.type == kSwap ? swapping(entries_of(copy)) : entries_of(copy);
  for (const Piece& piece : pieces) {
    hsa_signal_t done = copy.done;
    if (&piece != &pieces.back() && amd.hsa_amd_signal_create_fn(1, 0, nullptr, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &done))
      return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
    // Of an empty copy, neither version of ROCr changes the signal.
    if (hsa_status_t status = amd.hsa_amd_memory_async_copy_fn(piece.to, piece.to_agent, piece.from, piece.from_agent, piece.bytes,
                                                               after.size(), after.empty() ? nullptr : after.data(), done))
      return status;
    after = {done};
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t batch_copy(const Copy* copies, uint32_t count, uint32_t dependency_count, const hsa_signal_t* dependencies) {
  if (!copies || !count || !dependency_count != !dependencies) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  hsa_status_t status = HSA_STATUS_SUCCESS;
  for (uint32_t i = 0; i < count && !status; i++) status = check(copies[i]);
  for (uint32_t i = 0; i < count && !status; i++) status = submit(copies[i], {dependencies, dependencies + dependency_count});
  return status;
}

}  // namespace

void add_copy_functions(AmdExtTable* table) { entry<BatchCopy>(table, Entry::memory_async_batch_copy) = batch_copy; }
