// A library for sites_debug.hip. Each -DFIRST_LINE gives the same code with other lines.
#line FIRST_LINE
typedef struct { unsigned x, y, z; } Size;
typedef int (*Launch)(void* kernel, Size grid, Size workgroup, void** arguments, long lds, void* stream);
typedef unsigned (*Announce)(const char* file, int line, const char* function);

int from_library(Launch launch, void* kernel, Announce announce) {
  // GCC then aligns the stack anew, and describes the frame with an expression.
  _Alignas(64) void* arguments[kernel ? 1 : 2];
  _Alignas(64) volatile Size one = {1, 1, 1};
  return !launch(kernel, (Size){announce(__FILE__, __LINE__, __func__), 1, 1}, one, arguments, 0, 0);
}
