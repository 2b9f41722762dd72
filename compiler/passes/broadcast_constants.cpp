#include "compiler/graph/folding.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// With 1 for each free size.
Shape narrowed(const Shape& shape) {
  return mapped(shape, [](const Expr& size) { return size.isConstant() ? size : 1; });
}

/// The constant that a value repeats along its axes of free size.
std::optional<Value> repeatedConstant(Builder& builder, Value value) {
  if (isConstant(value)) return value;
  const auto* view = value.as<op::View>();
  if (view == nullptr || view->mask != 1 || !isConstant(value.input(0))) return std::nullopt;
  const Shape shape = narrowed(value.shape());
  const Index index = substituteIndices(view->index, anyIndex(shape));
  if (index != view->index) return std::nullopt;
  const Value once = builder.view(value.input(0), shape, {.index = index});
  return isConstant(once) ? std::optional(once) : std::nullopt;
}

bool sumsFixedSizes(const Node& node) {
  if (const auto* reduce = node.as<op::Reduce>()) return isStatic(picked(node.inputs[0].shape(), reduce->axes));
  const auto* contract = node.as<op::Contract>();
  return contract != nullptr && isStatic(contract->summed);
}

std::optional<Value> foldedOnce(Rewriter& rewriter, const Node& node) {
  if ((!node.as<op::Map>() && !sumsFixedSizes(node)) || isStatic(node.types[0].shape)) return std::nullopt;
  Builder& builder = rewriter.builder();
  Node once{node.operation, {}, {{node.types[0].dtype, narrowed(node.types[0].shape)}}};
  for (const Value input : node.inputs) {
    const std::optional<Value> constant = repeatedConstant(builder, rewriter[input]);
    if (!constant) return std::nullopt;
    once.inputs.push_back(*constant);
  }
  const std::optional<Tensor> result = foldConstant(once);
  if (!result) return std::nullopt;
  return builder.broadcastTo(builder.constant(*result), node.types[0].shape);
}

}  // namespace

Graph foldBroadcastConstants(const Graph& graph) { return Rewriter::apply(graph, foldedOnce); }

}  // namespace ingot
