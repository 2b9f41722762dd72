#pragma once

#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

/// A scan down the columns of a matrix: a task takes a block of them through all the steps, in vectors.
struct ColumnScanDesign {
  Dimension others;
  Dimension columns;
  Tiling tiling;
  /// Over the others, and blocks of columns.
  Tasks tasks;
  /// Whether to prefetch the next step.
  bool looksAhead = false;
};

/// Nothing unless some other axis than the scanned one is contiguous.
std::optional<ColumnScanDesign> decideColumnScan(Decider& decider);
void write(Context& context, const ColumnScanDesign& design);

}  // namespace ingot::kernel::cpu
