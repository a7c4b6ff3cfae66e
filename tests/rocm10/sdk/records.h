// The part of rocprofiler-sdk 1.x's interface that the stand-in has. sdk_layouts.cpp holds it
// against AMD's headers.
#pragma once
#include <cstddef>
#include <cstdint>

namespace sdk {

constexpr uint32_t kHsaCore = 1, kCodeObject = 10, kKernelDispatch = 12;
constexpr uint32_t kKernelSymbol = 2, kEnqueue = 1, kComplete = 2;
constexpr uint32_t kNoPhase = 0, kBegin = 1, kEnd = 2;
constexpr uint32_t kGpu = 2;

struct Record {
  uint64_t context, thread, correlation[3];
  uint32_t kind, operation, phase;
  void* payload;
};

struct Symbol {
  uint64_t size = sizeof(Symbol), kernel, code_object;
  const char* name;
  uint64_t address;
  uint32_t arguments[2], lds_bytes, scratch_bytes, registers[3];
  uint64_t entry[2];
};

struct DispatchInfo {
  uint64_t size = sizeof(DispatchInfo), agent, queue, kernel, id;
  uint32_t scratch_bytes, lds_bytes, workgroup[3], grid[3];
  uint8_t padding[56];
};

struct Dispatch {
  uint64_t size = sizeof(Dispatch), start, end;
  DispatchInfo info;
};

struct Agent {
  uint64_t size = sizeof(Agent), id;
  uint32_t type, properties[43];
  uint64_t gpu_id, shapes_and_lists[6];
  const char *name, *vendor, *product;
  uint64_t rest[5];
};

struct Client {
  size_t size = sizeof(Client);
  int (*initialize)(void* finalize, void* data);
  void (*finalize)(void* data);
  void* data;
};

using Configure = Client*(uint32_t version, const char* version_text, uint32_t priority, void* id);
using Callback = void(Record, uint64_t* user_data, void* data);

}  // namespace sdk
