// Stands in for the ROCm SMI and AMD SMI libraries, which would read this machine's own sysfs. It
// lists the virtual GPUs, and supports nothing else.
#include <stdint.h>
#include <stdlib.h>

enum { kSuccess = 0, kNotSupported = 2 };

int rsmi_init(uint64_t flags) { return kSuccess; }

int rsmi_num_monitor_devices(uint32_t* count) {
  *count = 1;
  for (const char* at = getenv("VIRTUAL_GPU"); *at; at++) *count += *at == ',';
  return kSuccess;
}

// Virtual GPU i is on bus 0x10 * (i + 1).
int rsmi_dev_pci_id_get(uint32_t gpu, uint64_t* id) {
  *id = 0x10 * (gpu + 1) << 8;
  return kSuccess;
}

int rsmi_status_string(int status, const char** text) {
  *text = "not supported by the stand-in for ROCm SMI";
  return kSuccess;
}

// Major, minor and patch, then a pointer to the build's name.
int rsmi_version_get(uint32_t* version) {
  version[0] = 7, version[1] = version[2] = 0;
  *(const char**)(version + 4) = "";
  return kSuccess;
}

#define UNSUPPORTED(name) \
  int name() { return kNotSupported; }

UNSUPPORTED(rsmi_dev_firmware_version_get)
UNSUPPORTED(rsmi_dev_gpu_clk_freq_get)
UNSUPPORTED(rsmi_dev_gpu_metrics_info_get)
UNSUPPORTED(rsmi_dev_metrics_xcd_counter_get)
UNSUPPORTED(rsmi_topo_get_link_type)
UNSUPPORTED(rsmi_topo_get_link_weight)
UNSUPPORTED(amdsmi_get_clk_freq)
UNSUPPORTED(amdsmi_get_gpu_board_info)
UNSUPPORTED(amdsmi_get_gpu_fan_speed)
UNSUPPORTED(amdsmi_get_gpu_fan_speed_max)
UNSUPPORTED(amdsmi_get_gpu_id)
UNSUPPORTED(amdsmi_get_gpu_overdrive_level)
UNSUPPORTED(amdsmi_get_gpu_perf_level)
UNSUPPORTED(amdsmi_get_processor_handles)
UNSUPPORTED(amdsmi_get_processor_type)
UNSUPPORTED(amdsmi_get_socket_handles)
UNSUPPORTED(amdsmi_get_temp_metric)
UNSUPPORTED(amdsmi_init)
UNSUPPORTED(amdsmi_shut_down)
