// Another rocprofiler-sdk client, as torch.profiler is. At its end it prints how many dispatches it
// saw. It has an OnLoad too, for HSA_TOOLS_LIB.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

enum { KERNEL_DISPATCH = 12, COMPLETE = 2 };
static _Atomic int seen;

static void on_dispatch(void) { seen++; }

static int initialize(void* finalize, void* data) {
  int (*create)(uint64_t*) = dlsym(RTLD_DEFAULT, "rocprofiler_create_context");
  int (*trace)(uint64_t, int, int*, size_t, void*, void*) = dlsym(RTLD_DEFAULT, "rocprofiler_configure_callback_tracing_service");
  int (*start)(uint64_t) = dlsym(RTLD_DEFAULT, "rocprofiler_start_context");
  uint64_t context = 0;
  int operation = COMPLETE;
  return create(&context) || trace(context, KERNEL_DISPATCH, &operation, 1, on_dispatch, 0) || start(context);
}

static void finalize(void* data) { printf("the client saw %d\n", seen); }

void* rocprofiler_configure(void) {
  static void* result[] = {(void*)32, initialize, finalize, 0};
  return result;
}

_Bool OnLoad(void) { return puts("OnLoad was called") > 0; }
