// The operators that the ONNX standard itself defines in terms of others.
#pragma once

#include "compiler/graph/ir.hpp"
#include "frontend_onnx/model.hpp"

namespace ingot::frontend {

bool hasStandardBody(const NodeDef& node, int64_t opset);

/// The body of an operator that `hasStandardBody`, which may depend on the node's attributes and its inputs' types.
FunctionDef standardBody(const NodeDef& node, int64_t opset, const Attributes& attributes,
                         const std::vector<std::optional<TensorType>>& inputs);

}  // namespace ingot::frontend
