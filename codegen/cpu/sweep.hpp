#pragma once

#include "codegen/decider.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::cpu {

/// A Sweep whose buffers have no positions yet.
struct RowSweep {
  Sweep sweep;
  std::vector<std::pair<Value, Reach>> reaches;
};

/// For a kernel whose tasks go through these rows in order: which parts of their buffers the given accesses touch as
/// they do. Any other access to one of those values must be among them.
RowSweep sweepOf(const Decider& decider, const Dimension& rows, Expr rowsPerGroup, Expr tasksPerGroup,
                 const std::vector<Reads::Load>& accesses);

/// For a product whose tasks take groups of its rows. Nothing if it has a batch.
std::optional<RowSweep> sweepOfProduct(const Decider& decider, const MatrixProduct& product, Expr rowsPerGroup,
                                       Expr tasksPerGroup);

/// Tells the schedule.
void noteSweep(Context& context, const RowSweep& rows);

}  // namespace ingot::kernel::cpu
