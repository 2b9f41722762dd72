// How each value of a graph is used, which decides whether fusion may leave it out of memory.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/graph/ir.hpp"

namespace ingot {

struct Usage {
  /// The nodes that read it, directly or through views.
  std::unordered_set<const Node*> readers;
  /// Whether a reader takes some elements many times, as a broadcast or a window does.
  bool reread = false;
  bool needsBuffer = false;
  /// Whether it crosses the boundary of a block. It then needs a buffer too.
  bool rowMajor = false;
};

std::unordered_map<Value, Usage> analyseUsage(const Graph& graph);

}  // namespace ingot
