/* Event sets: a program reads AMD GPU counters around its own regions.
 *
 * Link with -lrocprof_rs_eventset, or load it before the GPU runtime starts. Any thread may call any function.
 * Later releases only add functions and statuses. */
#ifndef ROCPROF_RS_EVENTSET_H
#define ROCPROF_RS_EVENTSET_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  ROCPROF_RS_OK = 0,
  ROCPROF_RS_BAD_ARGUMENT = 1,    /* A null pointer, a wrong index or count, or a set that is not open. */
  ROCPROF_RS_UNKNOWN_COUNTER = 2, /* A wrong name or qualifier. */
  ROCPROF_RS_TOO_MANY = 3,        /* The counters do not fit the hardware at once. */
  ROCPROF_RS_WRONG_ORDER = 4,     /* Such as starting a set that runs. */
  ROCPROF_RS_BUSY = 5,            /* Something else is using the device's counters. */
  ROCPROF_RS_RUNTIME = 6          /* ROCm is missing, refused, or started before this library was loaded. */
} rocprof_rs_status;

typedef enum {
  ROCPROF_RS_SAMPLING = 0, /* Counts the whole device. Kernels run as they would. */
  ROCPROF_RS_INTERCEPT = 1 /* Adds up the dispatches of the thread that starts the set. Each runs alone. */
} rocprof_rs_mode;

/* Never 0, and never used twice. */
typedef uint64_t rocprof_rs_set;

/* The texts of these two last as long as the process. */
typedef struct {
  const char* arch;        /* Such as "gfx942". */
  const char* pci_address; /* As hipDeviceGetPCIBusId gives it. */
} rocprof_rs_device;

typedef struct {
  const char* name;
  const char* description;
  const char* block;      /* Empty for a derived metric. */
  const char* expression; /* Empty for a hardware counter. */
} rocprof_rs_counter;

/* Why this thread's last call that failed did so. It lasts until the next one fails. */
const char* rocprof_rs_error_message(void);

/* Devices are numbered as by `rocprof-rs list-agents`. These four do not start the runtime. */
rocprof_rs_status rocprof_rs_device_count(uint32_t* count);
rocprof_rs_status rocprof_rs_describe_device(uint32_t device, rocprof_rs_device* description);
rocprof_rs_status rocprof_rs_counter_count(uint32_t device, uint32_t* count);
rocprof_rs_status rocprof_rs_describe_counter(uint32_t device, uint32_t index, rocprof_rs_counter* description);

/* A name is such as "TCC_HIT:device=1:instance=3". It needs no device if the process can use only one. */
rocprof_rs_status rocprof_rs_open(rocprof_rs_mode mode, const char* const* names, size_t count, rocprof_rs_set* set);
/* Counts from 0. */
rocprof_rs_status rocprof_rs_start(rocprof_rs_set set);
/* Gives a value for each name, since the start or the last reset, with every kernel that has ended. It is NaN if it
 * divides by zero. `count` is that of the names. A set that has stopped gives its last values. */
rocprof_rs_status rocprof_rs_read(rocprof_rs_set set, double* values, size_t count);
rocprof_rs_status rocprof_rs_reset(rocprof_rs_set set);
/* In intercept mode, it waits for the set's dispatches. */
rocprof_rs_status rocprof_rs_stop(rocprof_rs_set set);
/* Stops the set if it runs. */
rocprof_rs_status rocprof_rs_close(rocprof_rs_set set);

#ifdef __cplusplus
}
#endif

#endif
