// Makes ranges without a pause, while a timer's handler forks 300 children.
#include <hsa/hsa.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
void roctxRangeStop(uint64_t);
}

static volatile sig_atomic_t children;

static void arm() {
  itimerval soon = {{0, 0}, {0, 100}};
  setitimer(ITIMER_REAL, &soon, nullptr);
}

static void fork_once(int) {
  pid_t child = fork();
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
  children = children + 1;
  if (children < 300) arm();
}

static void make_ranges() {
  roctxRangePushA("pushed");
  roctxRangeStop(roctxRangeStartA("started"));
  roctxRangePop();
}

int main() {
  hsa_init();
  make_ranges();
  signal(SIGALRM, fork_once);
  arm();
  while (children < 300) make_ranges();
}
