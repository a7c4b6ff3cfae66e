// Preloaded, it makes the job seem to have 384 CPUs. Their perf events are all the first real
// one's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <sys/syscall.h>

int sched_getaffinity(pid_t thread, size_t size, cpu_set_t* set) {
  CPU_ZERO_S(size, set);
  for (int cpu = 0; cpu < 384; cpu++) CPU_SET_S(cpu, size, set);
  return 0;
}

static long (*next)(long, ...);

long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (!next) next = dlsym(RTLD_NEXT, "syscall");
  return next(number, a, b, number == SYS_perf_event_open ? 0 : c, d, e, f);
}
