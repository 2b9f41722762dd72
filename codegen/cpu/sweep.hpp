#pragma once

#include "codegen/dimensions.hpp"

namespace ingot::kernel::cpu {

/// Tells the schedule that the kernel's tasks go through these rows in order, and which parts of their buffers the
/// given accesses touch as they do. Any other access to one of those values must be among them.
void noteSweep(Context& context, const Dimension& rows, Expr rowsPerGroup, Expr tasksPerGroup,
               const std::vector<Reads::Load>& accesses);

}  // namespace ingot::kernel::cpu
