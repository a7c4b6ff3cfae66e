// marker_only ROCTX_LIBRARY: offers tables to rocprofiler-register, as any HIP program does while
// it loads, and never uses a GPU. It prints its mappings.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void (*mark)(const char*) = dlsym(dlopen(argv[1], RTLD_NOW), "roctxMarkA");
  mark("no GPU work");
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
}
