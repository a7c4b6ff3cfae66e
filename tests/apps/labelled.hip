// A code object of one kernel, whose symbol is any text.
extern "C" __attribute__((global)) void kernel(int*) asm(LABEL);
extern "C" __attribute__((global)) void kernel(int*) {}
