// How the runtime calls generated code.
#pragma once

#include <cstdint>

namespace ingot::runtime_v1 {

/// Runs tasks [first, last) of a launch, and returns 0 or the number of a fault. No other thread uses `scratch`.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* scalars, int64_t first, int64_t last,
                                   void* scratch);

}  // namespace ingot::runtime_v1

/// `count` KernelFunctions follow it for each module. For a GPU, `count` modules do, each as text that a zero byte
/// ends.
struct ingot_kernel_table {
  uint64_t fingerprint;
  uint64_t count;
};
