// Generators for work whose steps depend on one another. Each task is plain scalar code, so every target can use them.
#pragma once

#include "codegen/decider.hpp"
#include "codegen/dimensions.hpp"

namespace ingot::kernel {

/// For a scan, a scatter, a sort or a forest.
struct SerialDesign {
  /// There is a task for each position along these axes.
  Dimension tasks;
  Expr taskCycles;
};

SerialDesign decideSerial(Decider& decider);
void write(Context& context, const SerialDesign& design);

// The code of the task at a point.
void writeScan(Context& context, const Point& row);
void writeScatter(Context& context, const Point& origin, const Axes& independent);
Expr tasksPerSortedRow(const Node& sort);
void writeSort(Context& context, const Point& row, Expr task);
void writeForest(Context& context, Expr group, Expr firstRow, Expr rows);

}  // namespace ingot::kernel
