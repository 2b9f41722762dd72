#pragma once

#include <string>

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// WGSL: functions for all kernels, and then a shader for each, whose entry point is `kernel_K`. The runtime joins
/// those two, after declaring the type `half`.
///
/// A shader starts with a line of `//! ` and a letter for each of its buffers. Those that it reads are r, and those
/// that it writes are w. If WebGPU would not bind that many, some are *spilled*: copies of them share one more binding.
/// Then a constant is c, another input is i, and an output is o. The bindings are a uniform, the r and w, the spill,
/// and the status if it may fault. The uniform is pairs of words: the tasks and the grid's width, the launch's number
/// and 0, the scalars, and for each buffer its offset in the spill.
std::string printWgsl(const kernel::Kernels& kernels);

}  // namespace ingot
