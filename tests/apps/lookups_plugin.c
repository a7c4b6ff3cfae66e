// Prints what its lookups find. Most answers depend on which library asks. ROCTX names a ROCTx
// library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void look_up(void* handle, const char* name) {
  Dl_info info = {.dli_fname = "nothing"};
  dladdr(dlsym(handle, name), &info);
  const char* error = dlerror();
  printf("%s: %s, %s\n", name, info.dli_fname, error ? error : "no error");
}

void run(void) {
  look_up(RTLD_DEFAULT, "run");
  look_up(RTLD_NEXT, "run");
  look_up(RTLD_NEXT, "puts");
  look_up(RTLD_NEXT, "roctxMarkA");
  void* roctx = dlopen(getenv("ROCTX"), RTLD_NOW);
  look_up(roctx, "roctxProfilerPause");
  look_up(roctx, "roctx_version_major");
  look_up(roctx, "roc");
  printf("%d\n", dlsym(roctx, "roctxMarkA") == dlsym(roctx, "roctxMarkA") && !dlerror());
}
