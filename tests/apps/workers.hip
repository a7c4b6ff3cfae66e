// Three workers, forked without exec, launch 1, 2 and 3 kernels and end with _exit, as Python's do.
// Then the parent uses the GPU too, and forks children that do not.
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

__global__ void work() {}

static void launch(int count) {
  for (int i = 0; i < count; i++) work<<<count, 64>>>();
  CHECK(hipDeviceSynchronize());
}

static void wait_for_all() {
  for (int status; wait(&status) > 0;) REQUIRE(status == 0);
}

int main() {
  for (int worker = 1; worker <= 3; worker++) {
    if (fork() == 0) {
      launch(worker);
      _exit(0);
    }
  }
  wait_for_all();
  launch(4);
  if (fork() == 0) _exit(0);
  if (fork() == 0) _exit(execl("/bin/sh", "sh", "-c", "test $# = 6", "sh", "1", "2", "3", "4", "5", "6", nullptr));
  wait_for_all();
  launch(5);
}
