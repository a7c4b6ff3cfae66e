// Transforms a cube of complex doubles with rocFFT, which compiles its kernels at run time.
#include <rocfft/rocfft.h>

#include "../apps/check.h"

#define CHECK_FFT(call) REQUIRE((call) == rocfft_status_success)

int main() {
  const size_t sides[] = {128, 128, 128};
  void* cube;
  rocfft_plan plan;
  CHECK(hipMalloc(&cube, sides[0] * sides[1] * sides[2] * 2 * sizeof(double)));
  CHECK_FFT(rocfft_setup());
  CHECK_FFT(rocfft_plan_create(&plan, rocfft_placement_inplace, rocfft_transform_type_complex_forward, rocfft_precision_double, 3, sides, 1, nullptr));
  for (int round = 0; round < 10; round++) CHECK_FFT(rocfft_execute(plan, &cube, nullptr, nullptr));
  CHECK(hipDeviceSynchronize());
  CHECK_FFT(rocfft_plan_destroy(plan));
  CHECK_FFT(rocfft_cleanup());
  puts("fft done");
}
