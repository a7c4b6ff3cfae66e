// Computes for 200 ms before a region, in it, and after it. The tool library has ROCTx's functions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <time.h>

static inline __attribute__((always_inline)) void compute(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) {
    for (volatile int turn = 0; turn < 100000; turn++) continue;
  }
}

#define PHASE(name) __attribute__((noipa)) void name(void) { compute(); }
PHASE(before_region)
PHASE(in_region)
PHASE(after_region)

int main(void) {
  int (*resume)(long) = dlsym(RTLD_DEFAULT, "roctxProfilerResume");
  int (*pause)(long) = dlsym(RTLD_DEFAULT, "roctxProfilerPause");
  before_region();
  resume(0);
  in_region();
  pause(0);
  after_region();
}
