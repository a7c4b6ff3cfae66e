// A tool for HSA_TOOLS_LIB that has the stand-in for ROCm 10 put ROCr's own entries back into its
// tables.
#define _GNU_SOURCE
#include <dlfcn.h>

_Bool OnLoad(void) {
  ((void (*)(void))dlsym(RTLD_DEFAULT, "rocm10_restore_tables"))();
  return 1;
}
