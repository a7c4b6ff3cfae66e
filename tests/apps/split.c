// split ROUNDS MILLISECONDS: a worker computes, sleeps and waits for a lock, and prints each time.
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define OWN_FRAME __attribute__((noipa))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t asked, held;
static long rounds, unit;
static volatile long sink;

static long now(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * 1000000000L + time.tv_nsec;
}

static inline __attribute__((always_inline)) void inlined_sum(void) { for (int i = 0; i < 50000; i++) sink += i; }

OWN_FRAME static long compute(long nanoseconds) {
  long start = now(CLOCK_THREAD_CPUTIME_ID), used;
  while ((used = now(CLOCK_THREAD_CPUTIME_ID) - start) < nanoseconds) inlined_sum();
  return used;
}

// Its array makes it keep a frame pointer, which a blocked thread does not show.
OWN_FRAME static long doze(long nanoseconds, int count) {
  long start = now(CLOCK_MONOTONIC);
  struct timespec times[count];
  times[0] = (struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000};
  nanosleep(times, NULL);
  return now(CLOCK_MONOTONIC) - start;
}

OWN_FRAME static long contend(void) {
  long start = now(CLOCK_MONOTONIC);
  sem_post(&asked);
  sem_wait(&held);
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  return now(CLOCK_MONOTONIC) - start;
}

OWN_FRAME static void* work(void* unused) {
  long computing = 0, sleeping = 0, waiting = 0;
  pthread_setname_np(pthread_self(), "worker");
  for (long round = 0; round < rounds; round++) {
    computing += compute(3 * unit);
    sleeping += doze(unit, 2);
    waiting += contend();
  }
  printf("%ld %ld %ld\n", computing, sleeping, waiting);
  return unused;
}

OWN_FRAME static pthread_t start_worker(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, work, NULL);
  return worker;
}

int main(int count, char** words) {
  rounds = atol(words[1]), unit = atof(words[2]) * 1e6;
  sem_init(&asked, 0, 0);
  sem_init(&held, 0, 0);
  pthread_t worker = start_worker();
  for (long round = 0; round < rounds; round++) {
    sem_wait(&asked);
    pthread_mutex_lock(&lock);
    sem_post(&held);
    doze(3 * unit, count);
    pthread_mutex_unlock(&lock);
  }
  return pthread_join(worker, NULL);
}
