// The norm that a product of one row does for itself: see Group::statistics.
#pragma once

#include "codegen/elements.hpp"
#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// Has each team work out the group's statistics, `unrolled` vectors a thread at a time, and defines them.
void defineStatistics(GpuContext& context, Elements& elements, Team team, int64_t unrolled);

}  // namespace ingot::kernel::gpu
