#pragma once

#include "codegen/decider.hpp"
#include "codegen/dimensions.hpp"
#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

struct ScanDesign {
  Dimension rows;
  /// The threads of one row. Those between its members have the neighbouring rows.
  Team team;
};

/// Nothing if the rows are so short that a thread is best left alone with each.
std::optional<ScanDesign> decideScan(Decider& decider);
void write(GpuContext& context, const ScanDesign& design);

}  // namespace ingot::kernel::gpu
