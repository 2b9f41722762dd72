#pragma once

#include "codegen/cpu/panel.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct AttentionDesign {
  /// Of queries.
  Tiling tiling;
  /// The widths of the panels of keys and of values.
  int64_t keyVectors = 1;
  int64_t valueVectors = 1;
  /// Whether to look for the last key that a tile's queries see.
  bool skipsHiddenKeys = false;
  /// Whether the matrix unit goes first, and leaves register tiles only the queries whose sums it spoils.
  bool splits = false;
  /// Over the heads, and last over blocks of queries.
  Tasks tasks;
};

/// Visits the queries at hand, each with its place among them.
using ForQueries = std::function<void(const std::function<void(Expr row, Expr query)>&)>;
/// The keys up to the last that one of them sees. A query that sees none weighs them all alike.
Expr keysThatMatter(Context& context, const AttentionDesign& design, const Index& head, Expr keys,
                    const ForQueries& forQueries);
/// The right operands of a head's two products.
Matrix keysOf(const Problem& problem, const Index& head);
Matrix valuesOf(const Problem& problem, const Index& head);

AttentionDesign decideAttention(Decider& decider);
void write(Context& context, const AttentionDesign& design);

}  // namespace ingot::kernel::cpu
