// The kernel generators that OpenCL and CUDA share, one file each.
#pragma once

#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

Generated generate(const Group& group, const FusedGraph& fused, const Gpu& gpu, const Chooser& chooser);

/// Pointwise groups and reductions. Returns the name of the form that it chose.
std::string writeLoops(GpuContext& context);
void writeContraction(GpuContext& context);
void writeOneRow(GpuContext& context);
void writeAttention(GpuContext& context);
bool hasOneShortQuery(const Group& attention);
void writeOneQuery(GpuContext& context);

}  // namespace ingot::kernel::gpu
