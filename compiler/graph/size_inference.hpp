#pragma once

#include <functional>

#include "compiler/graph/builder.hpp"

namespace ingot {

/// Builds a graph over `inputs`, and again for as long as its checks teach something about their sizes: that two are
/// equal, or that one is bounded. A graph built with that knowledge from the start has simpler shapes throughout.
/// `build` gets the parameters, and ends by calling `finish` on the builder.
Graph buildInferringSizes(std::vector<Input> inputs, const std::vector<DType>& types,
                          const std::function<Graph(Builder&, const Values&)>& build);

}  // namespace ingot
