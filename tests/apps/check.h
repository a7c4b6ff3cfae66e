// What the test programs share.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition)                                                    \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      exit(99);                                                               \
    }                                                                         \
  } while (0)

#define CHECK(call) REQUIRE((call) == hipSuccess)
