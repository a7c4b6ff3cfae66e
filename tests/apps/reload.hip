// reload FILE KERNEL FILE KERNEL ...: two threads load, run and unload each module, again and
// again.
#include <thread>

#include "check.h"

static void cycle(int argc, char** argv) {
  for (int round = 0; round < 10; round++) {
    for (int i = 1; i < argc; i += 2) {
      hipModule_t module;
      hipFunction_t function;
      int* nowhere = nullptr;
      void* arguments[] = {&nowhere};
      CHECK(hipModuleLoad(&module, argv[i]));
      CHECK(hipModuleGetFunction(&function, module, argv[i + 1]));
      CHECK(hipModuleLaunchKernel(function, i, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
      CHECK(hipDeviceSynchronize());
      CHECK(hipModuleUnload(module));
    }
  }
}

int main(int argc, char** argv) {
  CHECK(hipInit(0));
  std::thread other(cycle, argc, argv);
  cycle(argc, argv);
  other.join();
}
