#pragma once

#include <functional>

#include "compiler/graph/builder.hpp"

namespace ingot {

/// Builds a graph over `inputs`, and again for as long as its checks teach something about their sizes: that two are
/// equal, or that one is bounded. A graph built with that knowledge from the start has simpler shapes throughout.
/// `build` gets the parameters, and ends by calling `finish` on the builder. No caller gives the inputs that are named
/// `unfed`, so a size that only they have, and that the graph fixes, is declared as that constant.
Graph buildInferringSizes(std::vector<Input> inputs, const std::vector<DType>& types,
                          const std::function<Graph(Builder&, const Values&)>& build,
                          const std::vector<std::string>& unfed = {});

}  // namespace ingot
