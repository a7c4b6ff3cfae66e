// preempted: a busy thread shares one CPU with a rival that keeps waking. It prints moments at
// which it ran.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#define MOMENTS 5000

static long moments[MOMENTS];
static _Atomic int is_done;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static long spin(long nanoseconds) {
  long end = now() + nanoseconds, time;
  while ((time = now()) < end) {}
  return time;
}

static void* rival(void* unused) {
  while (!is_done) {
    nanosleep(&(struct timespec){0, 100000}, NULL);
    spin(200000);
  }
  return unused;
}

int main(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  pthread_t other;
  pthread_create(&other, NULL, rival, NULL);
  for (int index = 0; index < MOMENTS; index++) {
    moments[index] = spin(20000);
    if (index % 10 == 0) sched_yield();
  }
  is_done = 1;
  for (int index = 0; index < MOMENTS; index++) printf("%ld\n", moments[index]);
  return pthread_join(other, NULL);
}
