#pragma once

#include "compiler/graph/tensor.hpp"

namespace ingot {

/// For each group, the matrix of that rank which is nearest to its own is `expansion` times `projection`.
struct LowRank {
  /// [groups * rank, depth]
  Tensor projection;
  /// [groups * channels, rank]
  Tensor expansion;

  /// `matrix` is finite float32 [groups * channels, depth], and `rank` is less than both of a group's sizes.
  static LowRank of(const Tensor& matrix, int64_t groups, int64_t rank);
};

}  // namespace ingot
