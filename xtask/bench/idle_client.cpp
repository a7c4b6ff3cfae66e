// An SDK client that is told of every dispatch and does nothing: the least that the sdk backend can
// cost.
#include <rocprofiler-sdk/registration.h>
#include <rocprofiler-sdk/rocprofiler.h>

static void ignore(rocprofiler_callback_tracing_record_t, rocprofiler_user_data_t*, void*) {}

static int initialize(rocprofiler_client_finalize_t, void*) {
  rocprofiler_context_id_t context = {0};
  return rocprofiler_create_context(&context) ||
         rocprofiler_configure_callback_tracing_service(context, ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH,
                                                        nullptr, 0, ignore, nullptr) ||
         rocprofiler_start_context(context);
}

rocprofiler_tool_configure_result_t* rocprofiler_configure(uint32_t, const char*, uint32_t, rocprofiler_client_id_t*) {
  static rocprofiler_tool_configure_result_t result = {sizeof result, initialize, nullptr, nullptr};
  return &result;
}
