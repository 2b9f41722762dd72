#pragma once

#include <string>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// The names of an input, and of the output that becomes it in the next call.
using StateNames = std::pair<std::string, std::string>;

/// A state whose output is its input plus new rows. Both lie in one buffer, and only the new rows are written.
struct Cache {
  /// Its input's.
  std::string name;
  /// Positions among the graph's inputs and outputs.
  size_t input = 0;
  size_t output = 0;
  size_t axis = 0;
  /// The size that the buffer's layout has along that axis.
  Expr capacity;
  /// If the buffer holds it for several sequences: how many elements from its usual place each lies, by index 0.
  Expr shift;
  /// For one that does not grow, and has no axis: its output replaces its input, and lies this far away.
  std::optional<Expr> shiftOfOutput;
};

/// The input, the output, and what lies between them behind branches.
Values valuesIn(const Cache& cache, const Graph& graph);

}  // namespace ingot
