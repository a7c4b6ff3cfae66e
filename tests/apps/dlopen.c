// dlopen LIBRARY: opens it privately, as Python opens an extension, and calls its run().
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 99;
  ((void (*)(void))dlsym(library, "run"))();
  return 0;
}
