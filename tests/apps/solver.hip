// solver [STEPS [HOW]]: each step runs hot, warm and tiny, 20 steps unless told otherwise. hot has a
// larger grid in every fourth step, and the steps after the tenth are the selected region.
// It appends a line to the file "runs", prints how many that has, and from
// its second run on does as HOW says: "fail", or "other" for other kernels than hot.
#include <unistd.h>

#include <fstream>
#include <string>

#include "check.h"

extern "C" __attribute__((weak)) int roctxRangePushA(const char*);
extern "C" __attribute__((weak)) int roctxRangePop();
extern "C" __attribute__((weak)) int roctxProfilerResume(uint64_t);

extern "C" __global__ void hot() {}
extern "C" __global__ void warm() {}
extern "C" __global__ void tiny() {}
extern "C" __global__ void other() {}

int main(int argc, char** argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 20;
  std::ofstream("runs", std::ios::app) << getpid() << std::endl;
  std::ifstream file("runs");
  int runs = 0;
  for (std::string line; getline(file, line);) runs++;
  printf("run %d\n", runs);
  std::string how = argc > 2 && runs > 1 ? argv[2] : "";
  if (how == "fail") return 3;
  CHECK(hipFree(nullptr));
  for (int step = 1; step <= steps; step++) {
    if (step == 11 && roctxProfilerResume) roctxProfilerResume(0);
    if (roctxRangePushA) roctxRangePushA(step % 2 ? "odd" : "even");
    (how == "other" ? other : hot)<<<step % 4 ? 4096 : 8192, 256>>>();
    if (roctxRangePop) roctxRangePop();
    warm<<<2048, 256>>>();
    tiny<<<1, 64>>>();
  }
  CHECK(hipDeviceSynchronize());
}
