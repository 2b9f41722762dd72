#pragma once

#include "codegen/decider.hpp"
#include "codegen/gpu/factor.hpp"
#include "codegen/gpu/work_group.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::gpu {

struct OneRowDesign {
  MatrixProduct product;
  /// For plain weights.
  std::optional<Factor::Panels> panels;
  /// Whether the matrix can be loaded before the launch's inputs are ready.
  bool loadsEarly = false;
  int lanes = 1;
  /// The threads that split the sum, and how many columns they take.
  Team team;
  int64_t columns = 1;
  /// A thread's steps are this many turns of a loop, each with `unrolled` vectors for each column.
  int64_t turns = 1;
  int64_t unrolled = 1;
  int64_t threads = 1;
};

/// Nothing unless the product has one row, or so few that it pays to take each on its own.
std::optional<OneRowDesign> decideOneRow(Decider& decider);
void write(GpuContext& context, const OneRowDesign& design);

}  // namespace ingot::kernel::gpu
