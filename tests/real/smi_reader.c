// smi_reader FOLDER: prints what AMD's SMI library reads of the first GPU. FOLDER stands in for
// /sys/class/drm, so that the machine's own is not read.
#define _GNU_SOURCE
#include <amd_smi/amdsmi.h>
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char DRM[] = "/sys/class/drm";
static const char* folder;

static const char* moved(const char* path) {
  static __thread char other[8192];
  if (!folder || strncmp(path, DRM, strlen(DRM)) != 0) return path;
  snprintf(other, sizeof other, "%s%s", folder, path + strlen(DRM));
  return other;
}

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))
int open(const char* path, int flags, int mode) { return NEXT(open)(moved(path), flags, mode); }
int access(const char* path, int mode) { return NEXT(access)(moved(path), mode); }
int stat(const char* path, struct stat* out) { return NEXT(stat)(moved(path), out); }
DIR* opendir(const char* path) { return NEXT(opendir)(moved(path)); }
FILE* fopen(const char* path, const char* mode) { return NEXT(fopen)(moved(path), mode); }
FILE* fopen64(const char* path, const char* mode) { return NEXT(fopen64)(moved(path), mode); }
ssize_t readlink(const char* path, char* out, size_t room) { return NEXT(readlink)(moved(path), out, room); }

#define CHECK(call) \
  if ((status = call)) return fprintf(stderr, "%s: %d\n", #call, status), 1

int main(int count, char** arguments) {
  amdsmi_socket_handle socket;
  amdsmi_processor_handle gpu;
  amdsmi_gpu_metrics_t table;
  uint32_t one = 1;
  int status;
  folder = arguments[1];
  CHECK(amdsmi_init(AMDSMI_INIT_AMD_GPUS));
  CHECK(amdsmi_get_socket_handles(&one, &socket));
  CHECK(amdsmi_get_processor_handles(socket, &one, &gpu));
  CHECK(amdsmi_get_gpu_metrics_info(gpu, &table));
  int is_old = table.common_header.content_revision < 4;
  printf("%lu %u %u %u %u %u %u %lu %lu\n", table.energy_accumulator,
         is_old ? table.average_socket_power : table.current_socket_power,
         is_old ? table.current_gfxclk : table.current_gfxclks[0], table.current_uclk,
         table.temperature_hotspot, table.temperature_mem, table.average_gfx_activity,
         table.accumulation_counter, table.ppt_residency_acc);
  return 0;
}
