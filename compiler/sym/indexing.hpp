// Positions in tensors: a shape and an index are both one expression for each axis.
#pragma once

#include "compiler/sym/expr.hpp"

namespace ingot {

using Shape = Exprs;
using Index = Exprs;
using Axes = std::vector<size_t>;

/// The largest size of one axis.
inline constexpr int64_t kMaxDimension = (int64_t{1} << 31) - 1;
/// Sizes, bounds and steps that come from a model's values are clamped to this, so that arithmetic cannot overflow.
inline constexpr int64_t kMaxSizeValue = int64_t{1} << 48;

/// The index (i0, i1, ...) that stands for any position in `shape`.
Index anyIndex(const Shape& shape);
/// The position of `index` in row-major order, and back.
Expr flatten(const Index& index, const Shape& shape);
Index unflatten(Expr position, const Shape& shape);

bool isStatic(const Shape& shape);
std::vector<int64_t> staticSizes(const Shape& shape);
inline Shape shapeOf(const std::vector<int64_t>& sizes) { return {sizes.begin(), sizes.end()}; }
/// A typical number of elements, for cost models.
double typicalCount(const Shape& shape);
/// The axes of a tensor of this rank that are not in `axes`.
Axes otherAxes(size_t rank, const Axes& axes);

}  // namespace ingot
