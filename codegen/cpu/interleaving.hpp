// A core overlaps only the instructions that are near each other. So a long chain of them for each vector, such as an
// exponential or a requantisation, leaves it waiting unless several vectors take their steps in turn.
#pragma once

#include "codegen/elements.hpp"

namespace ingot::kernel::cpu {

/// How many vectors should go through the group's maps together.
int64_t vectorsAtOnce(const Problem& problem);

/// Interleaves the pieces, that many at a time.
void interleave(Context& context, size_t pieces, const std::function<void(size_t)>& piece);

struct Sum {
  Point point;
  Val value;
};
/// The epilogue of these elements of the anchor's result.
void finishSums(Context& context, const std::vector<Sum>& sums);

}  // namespace ingot::kernel::cpu
