#pragma once

#include <string>

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// PTX with an entry `kernel_K` for each kernel. Its parameters are the address of its arguments, then its tensor maps.
/// The arguments take 8 bytes each: the buffers, the scalars and, if it may fault, the address of the status word and
/// the launch's number.
std::string compileToPtx(const std::vector<kernel::Kernel>& kernels, const std::string& architecture);

}  // namespace ingot
