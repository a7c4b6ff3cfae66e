// Starts and shuts down the runtime twice, inside one range. Another begins in the first and is never closed.
#include "hsa_app.h"

extern "C" {
int roctxRangePushA(const char*);
int roctxRangePop();
uint64_t roctxRangeStartA(const char*);
}

int main() {
  roctxRangePushA("around");
  CHECK(hsa_init());
  roctxRangeStartA("left");
  CHECK(hsa_shut_down());
  CHECK(hsa_init());
  roctxRangePop();
  CHECK(hsa_shut_down());
}
