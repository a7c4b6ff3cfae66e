// signals: makes the file "ready", counts signals until the file "done" exists, and prints the
// counts.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t counts[NSIG];

static void count(int number) { counts[number]++; }

int main(void) {
  int numbers[] = {SIGINT, SIGUSR1, SIGTERM, SIGRTMIN + 1};
  for (int i = 0; i < 4; i++) signal(numbers[i], count);
  fclose(fopen("ready", "w"));
  while (access("done", F_OK)) usleep(10000);
  // A signal that is passed on comes a moment after the launcher got it.
  for (int i = 0; i < 100; i++) usleep(10000);
  printf("INT %d USR1 %d TERM %d RT %d\n", counts[SIGINT], counts[SIGUSR1], counts[SIGTERM], counts[SIGRTMIN + 1]);
}
