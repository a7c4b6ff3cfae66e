// A code object of one kernel, whose name and LDS size come from the command line.
extern "C" __attribute__((global)) void NAME(int* out) {
  __attribute__((shared)) volatile int tile[WORDS];
  out[0] = tile[out[1]];
}
