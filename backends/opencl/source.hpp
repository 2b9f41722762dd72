#pragma once

#include <string>

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// OpenCL C 1.2 with a function `kernel_K` for each kernel. Its arguments are a memory object and an offset in bytes
/// for each buffer, the scalars and, if it may fault, the status word and the launch's number. An image comes with the
/// base-2 logarithm of its width in place of an offset. Where that would pass 1,024 bytes, the offsets and the scalars
/// are in one more memory object, after the others.
std::string printOpenCl(const std::vector<kernel::Kernel>& kernels);

}  // namespace ingot
