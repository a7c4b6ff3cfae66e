// Kernels that use a range of registers and LDS. It needs no HIP headers unless RUN is defined.
#ifdef RUN
#include "check.h"
#endif

#ifdef __HIP_DEVICE_COMPILE__
#define USE(name) asm volatile("" ::: name)
#else
#define USE(name)
#endif
#if defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
#define USE_AGPR USE
#else
#define USE_AGPR(name)
#endif

#define KERNELS(EACH)                      \
  EACH(tiny, , 1)                          \
  EACH(v16, USE("v15"), 128)               \
  EACH(v17, USE("v16"), 129)               \
  EACH(v61, USE("v60"); USE("s40"), 1000)  \
  EACH(v256, USE("v255"); USE("s90"), 3)   \
  EACH(v9_a5, USE("v8"); USE_AGPR("a4"), 2) \
  EACH(v100_a128, USE("v99"); USE_AGPR("a127"); USE("s17"), 16384)

#define DEFINE(name, uses, words)                                                                       \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 64))) void name(int* out) { \
    __attribute__((shared)) volatile int tile[words];                                                   \
    uses;                                                                                               \
    out[0] = tile[out[1]];                                                                              \
  }
KERNELS(DEFINE)

#ifdef RUN
int main() {
#define LAUNCH(name, uses, words) name<<<1, 64>>>(nullptr);
  KERNELS(LAUNCH)
  CHECK(hipDeviceSynchronize());
}
#endif
