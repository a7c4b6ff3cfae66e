// Another tool that stands in front of dlsym. It calls glibc's, so for RTLD_NEXT every lookup seems
// to come from here.
#define _GNU_SOURCE
#include <dlfcn.h>

static volatile int lookups;

void* dlsym(void* handle, const char* name) {
  void* (*real)(void*, const char*) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  void* found = real(handle, name);
  lookups++;
  return found;
}
