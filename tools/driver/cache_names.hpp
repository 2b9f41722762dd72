#pragma once

#include "compiler/graph/ir.hpp"
#include "compiler/schedule/state.hpp"

namespace ingot {

/// What the output that becomes this input may be called, if the input has the usual name of a cache.
std::vector<std::string> presentNamesOf(const std::string& input);

/// Pairs a decoder's caches by the names that exporters give them. Refuses a model that has none.
std::vector<StateNames> findCaches(const Graph& graph);

}  // namespace ingot
