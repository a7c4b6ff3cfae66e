// drifting [HOW]: does not do the same each time. It counts its runs in the file "runs". In its
// second run it fails, waits for a signal that it survives, dies with its kernels held up, or just
// launches differently.
#include <signal.h>
#include <unistd.h>

#include <string>

#include "check.h"

__global__ void steady() {}
__global__ void resized() {}
__global__ void dropped() {}
__global__ void added() {}

int main(int argc, char** argv) {
  std::string how = argc > 1 ? argv[1] : "";
  FILE* runs = fopen("runs", "a");
  fputc(getchar(), runs);
  bool is_second = ftell(runs) == 2;
  fclose(runs);
  if (is_second && how == "fail") return 4;
  if (is_second && how == "signal") {
    signal(SIGTERM, [](int) { _exit(0); });
    fclose(fopen(("ready-" + std::to_string(getpid())).c_str(), "w"));
    for (;;) pause();
  }
  if (is_second && how == "die") {
    uint32_t* never;
    CHECK(hipHostMalloc(&never, sizeof *never));
    *never = 0;
    CHECK(hipStreamWaitValue32(nullptr, never, 1, hipStreamWaitValueEq, ~0u));
    for (int launch = 0; launch < 3; launch++) steady<<<1, 64>>>();
    raise(SIGKILL);
  }
  if (is_second) added<<<9, 64>>>();
  if (!is_second) resized<<<3, 64>>>();
  steady<<<1, 64>>>();
  steady<<<2, 64>>>();
  if (is_second) resized<<<4, 64>>>();
  if (!is_second) dropped<<<5, 64>>>();
  CHECK(hipDeviceSynchronize());
}
