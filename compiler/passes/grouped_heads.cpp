#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// Whether each run of this many heads has one matrix.
bool isSharedBy(Value matrices, size_t headAxis, int64_t group) {
  const auto* view = matrices.as<op::View>();
  if (view == nullptr) return false;
  const Shape& shape = matrices.shape();
  const Expr member = Expr::index(shape.size(), group);
  const Expr head = Expr::index(headAxis, floorDiv(shape[headAxis], group)) * group + member;
  return std::ranges::none_of(
      substituteIndices(concatenated(view->index, {view->mask}), placed(anyIndex(shape), {headAxis}, {head})),
      [&](const Expr& at) { return at.mentions(member); });
}

std::optional<Value> folded(Rewriter& rewriter, const Node& node, int64_t leastHeads) {
  if (!node.as<op::Attention>() || node.types[0].shape.size() < 3) return std::nullopt;
  const Shape& shape = node.types[0].shape;
  const size_t axis = shape.size() - 3;
  const Expr allHeads = product(std::span(shape).first(axis + 1));
  if (shape[axis + 1] != 1 || !shape[axis].isConstant() || allHeads.bounds().hi < leastHeads) return std::nullopt;
  const int64_t heads = shape[axis].value();
  int64_t group = heads;
  while (group > 1 &&
         (heads % group != 0 || !isSharedBy(node.inputs[1], axis, group) || !isSharedBy(node.inputs[2], axis, group)))
    --group;
  if (group <= 1) return std::nullopt;

  Builder& builder = rewriter.builder();
  const auto regrouped = [&](const Shape& old) { return placed(old, {axis, axis + 1}, {heads / group, group}); };
  const Values inputs = mapped(counting(node.inputs.size()), [&](size_t k) {
    const Value input = rewriter[node.inputs[k]];
    return k == 1 || k == 2 ? builder.slice(input, axis, 0, heads / group, group)
                            : builder.reshape(input, regrouped(input.shape()));
  });
  return builder.reshape(builder.add(node.operation, inputs, {node.types[0].dtype, regrouped(shape)}), shape);
}

}  // namespace

Graph foldGroupedHeads(const Graph& graph, int64_t leastHeads) {
  return Rewriter::apply(graph,
                         [&](Rewriter& rewriter, const Node& node) { return folded(rewriter, node, leastHeads); });
}

}  // namespace ingot
