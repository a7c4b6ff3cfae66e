// Makes the 20th sleep of the tool's threads fail, which Rust's standard library answers with a
// panic.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

static _Atomic int sleeps;

static int fails(void) {
  char name[16];
  prctl(PR_GET_NAME, name);
  return !strcmp(name, "rocprof-rs") && ++sleeps == 20;
}

int nanosleep(const struct timespec* time, struct timespec* left) {
  int (*next)(const struct timespec*, struct timespec*) = dlsym(RTLD_NEXT, "nanosleep");
  return fails() ? (errno = EINVAL, -1) : next(time, left);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec* time, struct timespec* left) {
  int (*next)(clockid_t, int, const struct timespec*, struct timespec*) = dlsym(RTLD_NEXT, "clock_nanosleep");
  return fails() ? EINVAL : next(clock, flags, time, left);
}
