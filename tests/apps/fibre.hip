// Calls HIP from the first function of a fibre whose stack ends at a guard page, as stacks that lie
// side by side do.
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

__global__ void from_fibre() {}

static void body() {
  CHECK(hipLaunchKernel((void*)from_fibre, 3, 64, nullptr, 0, nullptr));
  CHECK(hipDeviceSynchronize());
}

int main() {
  CHECK(hipFree(nullptr));
  const size_t size = 1 << 20;
  char* stack = (char*)mmap(nullptr, size + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack + size, 4096, PROT_NONE);
  ucontext_t caller, fibre;
  getcontext(&fibre);
  fibre.uc_stack = {stack, 0, size};
  fibre.uc_link = &caller;
  makecontext(&fibre, body, 0);
  return swapcontext(&caller, &fibre);
}
