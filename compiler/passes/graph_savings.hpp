// Passes that take out work which a network's design repeats. A plan of format 1 knows the launches without them.
#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Where float32 layers of one shape take one input and are only added up, adds their weights instead, as one does
/// before deploying a network that was trained with parallel branches.
Graph mergeParallelBranches(const Graph& graph);

/// Where a concat is an earlier one with more parts, as in a dense block, copies that one. Otherwise each part
/// would be written to all the later concats at once, and those would leave the cache.
Graph chainGrowingConcats(const Graph& graph);

}  // namespace ingot
