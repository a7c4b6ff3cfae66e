// small_ring OBJECT...: loads each code object from memory that is then wiped, wraps a ring of 64
// packets with its kernel "first", and unloads it, so that the next comes to its address.
#include <fstream>
#include <iterator>
#include <string>

#include "hsa_app.h"

int main(int count, char** arguments) {
  Gpu gpu(arguments[1]);
  hsa_queue_t* queue = gpu.queue(64);
  for (int object = 1; object < count; object++) {
    std::ifstream file(arguments[object]);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    CHECK(hsa_code_object_reader_create_from_memory(bytes.data(), bytes.size(), &reader));
    CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable));
    CHECK(hsa_executable_load_agent_code_object(executable, gpu.agent, reader, nullptr, nullptr));
    CHECK(hsa_executable_freeze(executable, nullptr));
    CHECK(hsa_executable_get_symbol_by_name(executable, "first.kd", &gpu.agent, &symbol));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &gpu.kernel));
    CHECK(hsa_code_object_reader_destroy(reader));
    bytes.assign(bytes.size(), 0);
    printf("%lx\n", gpu.kernel >> 16);
    for (int dispatch = 0; dispatch < 300; dispatch++) submit(queue, {gpu.dispatch(20'000 + object)});
    finish(queue);
    CHECK(hsa_executable_destroy(executable));
  }
  CHECK(hsa_shut_down());
}
