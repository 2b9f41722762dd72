#pragma once

#include <cstdint>

namespace ingot {

/// A plan names launches and their options, so a change to either starts a revision, and the earlier ones stay.
enum class KernelRevision : uint8_t {
  First = 1,
  /// Winograd convolutions, matrix units and chains on CPUs; products of one row and tiles in turn on GPUs.
  Specialised,
  /// Bytes and float16 sums on tensor cores; fewer launches to scale bytes, and their means; a launch that rounds a
  /// layer's float32 input to bfloat16 on CPUs.
  NarrowFactors,
  Latest = NarrowFactors,
};

}  // namespace ingot
