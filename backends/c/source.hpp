#pragma once

#include <string>

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// C11 with the vector extensions of gcc and clang. It defines the table that `CpuCode` describes, and calls only libm.
std::string printC(const kernel::Kernels& kernels, const std::string& tableSymbol, uint64_t fingerprint);

/// One kernel as a file of its own, with the function `kernel_0`.
std::string printAloneInC(const kernel::Kernel& kernel);

}  // namespace ingot
