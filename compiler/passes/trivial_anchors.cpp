#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

std::optional<Value> outerProduct(Rewriter& rewriter, const Node& node) {
  const auto* contract = node.as<op::Contract>();
  const Shape& shape = node.types[0].shape;
  if (product(contract->summed) != 1 || node.inputs[0].dtype() != DType::F32) return std::nullopt;
  const Index at = concatenated(anyIndex(shape), Index(contract->summed.size()));
  const auto spread = [&](size_t k, const Axes& axes) {
    return rewriter.builder().view(rewriter[node.inputs[k]], shape, {.index = picked(at, axes)});
  };
  const Value lhs = spread(0, contract->lhsAxes);
  return rewriter.builder().map(ScalarOp::Mul, {lhs, spread(1, contract->rhsAxes)});
}

/// A part of a concat, as `source[index]` or its negative.
struct Slice {
  Value source;
  Index index;
  bool isNegated = false;
};

Slice sliceOf(Value part) {
  Slice slice{part, anyIndex(part.shape())};
  for (;;) {
    const Value value = slice.source;
    const auto* view = value.as<op::View>();
    // A 16-bit float is negated as a float32, which rounds nothing.
    const bool negatesHalf = isMap(value, ScalarOp::Cast) && isMap(value.input(0), ScalarOp::Neg) &&
                             isWidening(value.input(0).input(0)) &&
                             value.input(0).input(0).input(0).dtype() == value.dtype();
    if (view != nullptr && view->mask == 1) {
      slice = {value.input(0), substituteIndices(view->index, slice.index), slice.isNegated};
    } else if (negatesHalf || isMap(value, ScalarOp::Neg)) {
      slice = {negatesHalf ? value.input(0).input(0).input(0) : value.input(0), slice.index, !slice.isNegated};
    } else {
      return slice;
    }
  }
}

std::optional<Value> exchangedHalves(Rewriter& rewriter, const Node& node) {
  const size_t axis = node.as<op::Concat>()->axis;
  const Shape& shape = node.types[0].shape;
  const Expr half = node.inputs[0].shape()[axis];
  if (node.inputs.size() != 2 || !isFloat(node.types[0].dtype) || !half.isConstant() || half == 0 ||
      shape[axis] != half * 2)
    return std::nullopt;
  const Slice first = sliceOf(node.inputs[0]);
  const Slice second = sliceOf(node.inputs[1]);
  // An input that is appended to may be a cache.
  if (first.source != second.source || node.inputs[0].as<op::Parameter>() || isNarrow(node.types[0].dtype))
    return std::nullopt;
  const Index at = anyIndex(shape);
  const Expr part = floorDiv(at[axis], half);
  Index index = substituteIndices(first.index, placed(at, {axis}, {mod(at[axis], half)}));
  for (size_t k = 0; k < index.size(); ++k) {
    const Expr gap = second.index[k] - first.index[k];
    if (!gap.isConstant()) return std::nullopt;
    index[k] = index[k] + part * gap;
  }
  Builder& builder = rewriter.builder();
  const Value plain = builder.view(rewriter[first.source], shape, {.index = index});
  if (!first.isNegated && !second.isNegated) return plain;
  const Value wide = isStorageOnly(plain.dtype()) ? builder.cast(plain, DType::F32) : plain;
  const Expr isNegated = first.isNegated && second.isNegated ? 1 : equal(part, first.isNegated ? 0 : 1);
  const Values choices = {builder.iota(shape, isNegated, DType::Bool), builder.map(ScalarOp::Neg, {wide}), wide};
  return builder.cast(builder.map(ScalarOp::Select, choices), plain.dtype());
}

}  // namespace

Graph dissolveTrivialAnchors(const Graph& graph) {
  return Rewriter::apply(graph, [](Rewriter& rewriter, const Node& node) -> std::optional<Value> {
    if (node.as<op::Contract>()) return outerProduct(rewriter, node);
    return node.as<op::Concat>() ? exchangedHalves(rewriter, node) : std::nullopt;
  });
}

}  // namespace ingot
