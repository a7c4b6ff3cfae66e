// blocking_callback CODE_OBJECT: a signal handler waits for kernels, and so holds up ROCr's one
// event thread meanwhile.
#include "hsa_app.h"

struct Work {
  const Gpu& gpu;
  hsa_queue_t* queue;
  hsa_signal_t done;
};

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  Work work{gpu, gpu.queue(64), new_signal()};
  auto handler = [](hsa_signal_value_t, void* data) {
    auto& [gpu, queue, done] = *(Work*)data;
    for (uint32_t i = 1; i <= 20; i++) submit(queue, {gpu.dispatch(i)});
    finish(queue);
    hsa_signal_store_screlease(done, 0);
    return false;
  };
  hsa_signal_t start = new_signal();
  CHECK(hsa_amd_signal_async_handler(start, HSA_SIGNAL_CONDITION_EQ, 0, handler, &work));
  hsa_signal_store_screlease(start, 0);
  wait(work.done);
  submit(work.queue, {gpu.dispatch(21)});
  finish(work.queue);
}
