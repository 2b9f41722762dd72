// What JavaScript calls beside the C API, and what Emscripten's C library would ask of Emscripten's JavaScript.
#include <ingot/generator.h>

#include <cstdlib>
#include <ctime>

#include "../runtime/platform/threads.hpp"

// structs.mjs works these layouts out for itself.
static_assert(sizeof(ingot_tensor) == 160 && sizeof(ingot_port) == 232 && sizeof(ingot_device) == 24);
static_assert(sizeof(ingot_model_options) == 48 && sizeof(ingot_session_options) == 16 && sizeof(ingot_file) == 12);
static_assert(sizeof(ingot_generator_options) == 20 && sizeof(ingot_request) == 72 && sizeof(ingot_event) == 24);

extern "C" {

/// Null if there is no room.
void* webAllocate(size_t bytes) {
  void* memory = nullptr;
  return posix_memalign(&memory, INGOT_ALIGNMENT, bytes) == 0 ? memory : nullptr;
}

void webFree(void* memory) { std::free(memory); }

/// A worker stays here until it is terminated.
void webServe() { ingot::runtime_v1::platform::Thread::serve(); }

int emscripten_resize_heap(size_t bytes) {
  constexpr size_t kPageBytes = 1 << 16;
  const size_t pages = ((bytes - 1) / kPageBytes) + 1;
  return __builtin_wasm_memory_grow(0, pages - __builtin_wasm_memory_size(0)) != SIZE_MAX;
}

[[clang::import_module("host"), clang::import_name("milliseconds")]] double hostMilliseconds();

int clock_gettime(clockid_t /*clock*/, timespec* time) {
  const auto nanoseconds = static_cast<int64_t>(hostMilliseconds() * 1e6);
  *time = {nanoseconds / 1'000'000'000, static_cast<long>(nanoseconds % 1'000'000'000)};
  return 0;
}

double emscripten_get_now() { return hostMilliseconds(); }

[[noreturn]] void _abort_js() { __builtin_trap(); }
}
