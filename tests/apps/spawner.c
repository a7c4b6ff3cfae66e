// spawner PLUGIN: starts threads and processes in several ways, and computes in places that are
// hard to unwind.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The statement after each call keeps it from becoming a jump.
#define OWN_FRAME __attribute__((noipa))
static volatile long sink;

OWN_FRAME static void spin(void) {
  struct timespec start, now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  do {
    for (int i = 0; i < 100000; i++) sink++;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  } while ((now.tv_sec - start.tv_sec) * 1000000000L + now.tv_nsec - start.tv_nsec < 80000000);
}

OWN_FRAME static void handler(int signal) { spin(); sink++; }
OWN_FRAME static void interrupted(void) { signal(SIGUSR1, handler); raise(SIGUSR1); sink++; }

OWN_FRAME static void too_deep(int levels) {
  volatile char room[1000];
  if (levels > 0) too_deep(levels - 1); else spin();
  room[0]++;
}

OWN_FRAME static void in_plugin(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  ((void (*)(void (*)(void)))dlsym(library, "enter"))(spin);
  dlclose(library);
}

// The code is that of Python's trampolines: sub rsp, 8; call rdi; add rsp, 8; ret.
OWN_FRAME static void in_compiled_code(void) {
  char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
  memcpy(code, "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3", 11);
  ((void (*)(void (*)(void)))code)(spin);
  sprintf(path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx b py::step;<b>:/a b.py\n", (long)code);
  fclose(map);
}

OWN_FRAME static void in_child(void) { spin(); sink++; }
OWN_FRAME static void start_child(void) { if (fork() == 0) { in_child(); _exit(0); } wait(NULL); }

OWN_FRAME static void* start_program(void* unused) {
  pid_t pid;
  pthread_setname_np(pthread_self(), "a \"starter\"");
  posix_spawnp(&pid, "true", NULL, NULL, (char*[]){"true", "two words", NULL}, environ);
  waitpid(pid, NULL, 0);
  return unused;
}

int main(int count, char** words) {
  pthread_t thread;
  pthread_create(&thread, NULL, start_program, NULL);
  pthread_join(thread, NULL);
  start_child();
  interrupted();
  too_deep(100);
  in_plugin(words[1]);
  in_compiled_code();
  printf("%d\n", getpid());
}
