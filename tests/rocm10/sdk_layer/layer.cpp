// A layer over a real rocprofiler-sdk 1.0 that adds what later ones do with hsa_amd_queue_create
// while counting. It is linked with that SDK, so every other function is found there.
#include "../sdk/replacing.h"

using namespace rocm10;

namespace {

QueueCreate* create_queues;
decltype(hsa_queue_destroy)* destroy_plain;
decltype(hsa_queue_create)* create_intercepted;

hsa_status_t create_described(hsa_agent_t agent, QueueDescriptor* descriptors, uint32_t count) {
  hsa_status_t status = create_queues(agent, descriptors, count);
  replace_queues(agent, descriptors, count, destroy_plain, create_intercepted);
  return status;
}

}  // namespace

EXPORT int rocprofiler_set_api_table(const char* name, uint64_t version, uint64_t instance, HsaApiTable** tables, uint64_t count) {
  auto* below = (decltype(rocprofiler_set_api_table)*)dlsym(RTLD_NEXT, "rocprofiler_set_api_table");
  if (strcmp(name, "hsa")) return below(name, version, instance, tables, count);
  QueueCreate*& described = entry<QueueCreate>((*tables)->amd_ext_, Entry::queue_create);
  create_queues = described;
  destroy_plain = (*tables)->core_->hsa_queue_destroy_fn;
  auto* create_plain = (*tables)->core_->hsa_queue_create_fn;
  int result = below(name, version, instance, tables, count);
  create_intercepted = (*tables)->core_->hsa_queue_create_fn;
  if (create_intercepted != create_plain) described = create_described;
  return result;
}
