#pragma once

#include "compiler/graph/ir.hpp"
#include "compiler/schedule/state.hpp"

namespace ingot {

/// Pairs a decoder's caches by the names that exporters give them. Refuses a model that has none.
std::vector<StateNames> findCaches(const Graph& graph);

}  // namespace ingot
