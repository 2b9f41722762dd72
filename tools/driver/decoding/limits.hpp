// What the graph for one token says of how long a sequence may be.
#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot::decoding {

/// The most tokens that it can be fed before a check fails or a position lies past the end of a table.
int64_t contextOf(const Graph& oneToken, Expr past);
/// The most for which every branch goes as it does at first.
int64_t lengthBeforeBranching(const Graph& oneToken, Expr past);
/// The rows of the least table that tokens are looked up in, or the number of logits if that is less.
int64_t vocabularyOf(const Graph& oneToken);

}  // namespace ingot::decoding
