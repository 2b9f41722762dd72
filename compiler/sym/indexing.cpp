#include "compiler/sym/indexing.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {

Index anyIndex(const Shape& shape) {
  return mapped(counting(shape.size()), [&](size_t axis) { return Expr::index(axis, shape[axis]); });
}

Expr flatten(const Index& index, const Shape& shape) {
  Expr position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) position = recombine(position * shape[axis] + index[axis]);
  return position;
}

Index unflatten(Expr position, const Shape& shape) {
  Index index(shape.size());
  const auto outermost =
      static_cast<size_t>(std::ranges::find_if(shape, [](Expr n) { return n != 1; }) - shape.begin());
  for (size_t axis = shape.size(); axis-- > outermost;) {
    index[axis] = axis == outermost ? position : mod(position, shape[axis]);
    position = floorDiv(position, shape[axis]);
  }
  return index;
}

bool isStatic(const Shape& shape) { return std::ranges::all_of(shape, &Expr::isConstant); }

std::vector<int64_t> staticSizes(const Shape& shape) {
  return mapped(shape, [](Expr size) { return size.value(); });
}

double typicalCount(const Shape& shape) {
  double count = 1;
  for (const Expr size : shape) count *= static_cast<double>(typicalValue(size));
  return count;
}

Axes otherAxes(size_t rank, const Axes& axes) {
  return filtered(counting(rank), [&](size_t axis) { return !contains(axes, axis); });
}

}  // namespace ingot
