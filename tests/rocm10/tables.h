// The installed ROCm's declaration of ROCr's function tables.
#pragma once
// Without it, the header looks for its companions in a folder of AMD's source tree.
#define AMD_INTERNAL_BUILD
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_api_trace.h>

#include "hsa.h"

#define EXPORT extern "C" __attribute__((visibility("default")))
