#include "compiler/graph/rewriter.hpp"
#include "compiler/graph/selector.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

Value sumOfProducts(Builder& builder, const Node& node, const op::Contract& contract, Value lhs, Value rhs) {
  const Shape domain = domainOf(node);
  const auto spread = [&](Value operand, const Axes& axes) {
    return builder.cast(builder.view(operand, domain, {.index = picked(anyIndex(domain), axes)}), node.types[0].dtype);
  };
  const Value products = builder.map(ScalarOp::Mul, {spread(lhs, contract.lhsAxes), spread(rhs, contract.rhsAxes)});
  const Shape& shape = node.types[0].shape;
  return builder.reshape(builder.reduce(ScalarOp::Add, products, counting(shape.size(), domain.size())), shape);
}

std::optional<Value> oriented(Rewriter& rewriter, const Node& node) {
  if (!node.as<op::Contract>()) return std::nullopt;
  op::Contract contract = *node.as<op::Contract>();
  Value lhs = rewriter[node.inputs[0]];
  Value rhs = rewriter[node.inputs[1]];
  const size_t rank = node.types[0].shape.size();
  const auto hasOwnAxis = [&](const Axes& axes, const Axes& others) {
    return std::ranges::any_of(
        axes, [&](size_t axis) { return axis < rank && node.types[0].shape[axis] != 1 && !contains(others, axis); });
  };
  if ((isConstant(lhs) || Selector::of(node, 0)) && !isConstant(rhs) && !Selector::of(node, 1) &&
      hasOwnAxis(contract.lhsAxes, contract.rhsAxes)) {
    std::swap(lhs, rhs);
    std::swap(contract.lhsAxes, contract.rhsAxes);
  }
  if (!hasOwnAxis(contract.rhsAxes, contract.lhsAxes) && domainOf(node).size() <= kMaxRank) {
    return sumOfProducts(rewriter.builder(), node, contract, lhs, rhs);
  }
  return rewriter.builder().add(contract, {lhs, rhs}, node.types[0]);
}

}  // namespace

Graph orientContractions(const Graph& graph) { return Rewriter::apply(graph, oriented); }

}  // namespace ingot
