// hot_path CODE_OBJECT: prints how many of 20,000 dispatches allocated, and how many made a system
// call.
#include <signal.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "hsa_app.h"

extern "C" void* __libc_malloc(size_t);
extern "C" void* __libc_calloc(size_t, size_t);
extern "C" void* __libc_realloc(void*, size_t);

static thread_local bool allocated;
extern "C" void* malloc(size_t size) noexcept { return allocated = true, __libc_malloc(size); }
extern "C" void* calloc(size_t count, size_t size) noexcept { return allocated = true, __libc_calloc(count, size); }
extern "C" void* realloc(void* old, size_t size) noexcept { return allocated = true, __libc_realloc(old, size); }

// While this is set, the kernel turns this thread's system calls into SIGSYS.
static volatile char trapping;

static void let_it_through(int, siginfo_t*, void* context) {
  trapping = 0;
  ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP] -= 2;
}

int main(int, char** argv) {
  Gpu gpu(argv[1]);
  hsa_queue_t* queue = gpu.queue(4096);
  struct sigaction action = {};
  action.sa_sigaction = let_it_through;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSYS, &action, nullptr);
  if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &trapping) != 0) return 77;

  int allocations = 0, system_calls = 0;
  for (int i = 0; i < 20000; i++) {
    Packet packet = gpu.dispatch(1 + i % 10);
    allocated = false, trapping = 1;
    submit(queue, &packet, 1);
    allocations += allocated, system_calls += !trapping;
    trapping = 0;
    if (i % 50 == 0) finish(queue);
  }
  finish(queue);
  printf("%d %d\n", allocations, system_calls);
}
