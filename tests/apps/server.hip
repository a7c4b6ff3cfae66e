// server [ROUNDS]: for each byte of stdin, runs a kernel of one more workgroup and makes the file
// "served-N". With ROUNDS, it does that many by itself, 5 ms apart.
#include <unistd.h>

#include <string>

#include "check.h"

__global__ void serve() {}

int main(int argc, char** argv) {
  for (int round = 1; argc > 1 ? round <= atoi(argv[1]) && usleep(5000) == 0 : getchar() != EOF; round++) {
    serve<<<round, 64>>>();
    CHECK(hipDeviceSynchronize());
    if (argc == 1) fclose(fopen(("served-" + std::to_string(round) + "-" + std::to_string(getpid())).c_str(), "w"));
  }
}
