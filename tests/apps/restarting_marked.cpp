// restarting_marked CODE_OBJECT: starts the runtime three times, and each time runs a kernel and
// shuts it down. One range is around all that. Another begins in the first round and is never
// closed.
#include "hsa_app.h"

extern "C" {
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
}

int main(int, char** argv) {
  roctxRangePushA("around");
  for (uint32_t round = 1; round <= 3; round++) {
    Gpu gpu(argv[1]);
    if (round == 1) roctxRangeStartA("left");
    hsa_queue_t* queue = gpu.queue(64);
    submit(queue, {gpu.dispatch(round)});
    finish(queue);
    CHECK(hsa_queue_destroy(queue));
    if (round == 3) roctxRangePop();
    CHECK(hsa_shut_down());
  }
}
