#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// A size that differs from row to row.
struct RaggedSize {
  /// It then stands for the greatest.
  Expr symbol;
  /// See `perRow`.
  size_t column = 0;
};

/// Makes a graph for one sequence into one for `rows` of them, each of which gets what it would get alone. Inputs,
/// outputs and whatever depends on them gain a first axis. An axis that follows a ragged size is as long as the longest
/// row needs, and no row's result depends on what lies past its own part.
///
/// Nothing if the rows could need different launches, as they do in a loop.
std::optional<Graph> acrossRaggedRows(const Graph& graph, Expr rows, const std::vector<RaggedSize>& sizes);

}  // namespace ingot
