#pragma once

#include "backends/opencl/target.hpp"

namespace ingot {

/// WebGPU's default limits. The printer keeps a little of a work-group's 16 KB for itself.
constexpr kernel::Target webGpuTarget(bool hasSubgroups) {
  kernel::Target target = kOpenClTarget;
  target.doubles = kernel::Doubles::None;
  target.reassociates = true;
  target.hasApproximations = true;
  target.exchangesInWarps = hasSubgroups;
  target.storesVectorsWhole = true;
  target.workGroupScratchBytes = (15 << 10) - 16;
  return target;
}

}  // namespace ingot
