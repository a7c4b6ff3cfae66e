// Compiles only if sdk/records.h agrees with the headers of a rocprofiler-sdk 1.x.
#include <rocprofiler-sdk/agent.h>
#include <rocprofiler-sdk/callback_tracing.h>
#include <rocprofiler-sdk/registration.h>

#include "sdk/records.h"

using namespace sdk;

static_assert(kHsaCore == ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API && kCodeObject == ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT);
static_assert(kKernelDispatch == ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH && kGpu == ROCPROFILER_AGENT_TYPE_GPU);
static_assert(kKernelSymbol == ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER);
static_assert(kEnqueue == ROCPROFILER_KERNEL_DISPATCH_ENQUEUE && kComplete == ROCPROFILER_KERNEL_DISPATCH_COMPLETE);
static_assert(kNoPhase == ROCPROFILER_CALLBACK_PHASE_NONE && kBegin == ROCPROFILER_CALLBACK_PHASE_ENTER);
static_assert(kEnd == ROCPROFILER_CALLBACK_PHASE_EXIT);

#define PAIR(ours, theirs) \
  using Ours = ours;       \
  using Theirs = theirs;   \
  static_assert(sizeof(Ours) <= sizeof(Theirs))
#define SAME(ours, theirs) static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))

void layouts() {
  {
    PAIR(Record, rocprofiler_callback_tracing_record_t);
    SAME(thread, thread_id);
    SAME(kind, kind);
    SAME(operation, operation);
    SAME(phase, phase);
    SAME(payload, payload);
  }
  {
    PAIR(Symbol, rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t);
    SAME(kernel, kernel_id);
    SAME(code_object, code_object_id);
    SAME(name, kernel_name);
    SAME(address, kernel_object);
    SAME(lds_bytes, group_segment_size);
    SAME(scratch_bytes, private_segment_size);
  }
  {
    PAIR(Dispatch, rocprofiler_callback_tracing_kernel_dispatch_data_t);
    SAME(start, start_timestamp);
    SAME(end, end_timestamp);
    SAME(info.agent, dispatch_info.agent_id);
    SAME(info.queue, dispatch_info.queue_id);
    SAME(info.kernel, dispatch_info.kernel_id);
    SAME(info.id, dispatch_info.dispatch_id);
    SAME(info.scratch_bytes, dispatch_info.private_segment_size);
    SAME(info.lds_bytes, dispatch_info.group_segment_size);
    SAME(info.workgroup, dispatch_info.workgroup_size);
    SAME(info.grid, dispatch_info.grid_size);
  }
  {
    PAIR(Agent, rocprofiler_agent_v0_t);
    SAME(id, id);
    SAME(type, type);
    SAME(gpu_id, gpu_id);
    SAME(name, name);
    SAME(product, product_name);
  }
  {
    PAIR(Client, rocprofiler_tool_configure_result_t);
    SAME(initialize, initialize);
    SAME(finalize, finalize);
    SAME(data, tool_data);
  }
}
