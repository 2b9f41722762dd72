#pragma once

#include <string_view>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Throws an InternalError that blames `pass` if the graph breaks a rule of the IR.
void verify(const Graph& graph, std::string_view pass);

}  // namespace ingot
