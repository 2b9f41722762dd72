// A plain interpreter: the oracle for tests, and the folder of small constants.
#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Runs a graph. A failed check or an index out of range throws a UserError.
std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs);

/// The result of a node that mentions no symbol and whose inputs are all `isConstant`.
Tensor evaluateConstant(const Node& node);

}  // namespace ingot
