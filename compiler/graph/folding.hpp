// What can be known about a value while compiling.
#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// The most elements that are evaluated to fold one node. Larger constants are left to kernels.
inline constexpr int64_t kMaxFoldedElements = int64_t{1} << 20;
/// The most elements of a tensor that is followed as sizes. A longer one is computed, and read back.
inline constexpr int64_t kMaxSizeElements = 64;

/// The elements of a constant value, unless a view makes them more than kMaxFoldedElements.
std::optional<Tensor> constantOf(Value value);
/// The result of a node whose inputs are small constants.
std::optional<Tensor> foldConstant(const Node& node);
/// The elements of a small integer or boolean result, in row-major order, if they follow from sizes alone.
std::optional<Exprs> foldSizes(const Node& node);
/// The input that a node always returns unchanged, if any.
std::optional<Value> forwardedInput(const Node& node);

}  // namespace ingot
