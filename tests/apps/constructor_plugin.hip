// Starts HIP and waits for a kernel while dlopen still holds the loader's lock. MODULE names a code
// object with the kernel `first`.
#include "check.h"

__attribute__((constructor)) static void warm_up() {
  hipModule_t module;
  hipFunction_t kernel;
  void* buffer;
  void* arguments[] = {&buffer};
  CHECK(hipMalloc(&buffer, 4096));
  CHECK(hipModuleLoad(&module, getenv("MODULE")));
  CHECK(hipModuleGetFunction(&kernel, module, "first"));
  CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(hipDeviceSynchronize());
}

extern "C" void run() { puts("loaded"); }
