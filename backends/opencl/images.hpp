#pragma once

#include "codegen/ir/kernel.hpp"
#include "compiler/schedule/schedule.hpp"

namespace ingot {

/// Moves weights and intermediate values into RGBA images, where their kernels allow it: an image holds floats, and one
/// kernel either reads it or writes whole texels of it. Each launch must still have a kernel of its own.
void placeInImages(Schedule& schedule, std::vector<kernel::Kernels>& modules);

}  // namespace ingot
