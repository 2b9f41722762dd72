#pragma once

#include "codegen/ir/target.hpp"

namespace ingot {

/// The device is not known, so costs are those of a large one. Arguments may take 1,024 bytes, and a buffer at least 8.
inline constexpr kernel::Target kOpenClTarget = {.doubles = kernel::Doubles::Avoided,
                                                 .convertsHalves = true,
                                                 .multipliesHalves = true,
                                                 .prefersNarrowIndices = true,
                                                 .needsAlignedVectors = true,
                                                 .predicatesLoads = true,
                                                 .hasWorkGroups = true,
                                                 .workGroupThreads = 256,
                                                 .workGroupScratchBytes = 32 << 10,
                                                 .launchBuffers = 120,
                                                 .multiprocessors = 132,
                                                 .multiprocessorRegisters = 64 << 10,
                                                 .multiprocessorScratchBytes = 192 << 10};

/// A phone's GPU gives a kernel fewer threads, the more registers each needs; and an older one has less local memory.
constexpr kernel::Target smallOpenClTarget() {
  kernel::Target target = kOpenClTarget;
  target.workGroupThreads = 64;
  target.workGroupScratchBytes = 16 << 10;
  return target;
}

}  // namespace ingot
