#include "codegen/matrix_product.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

/// An axis along which a selector chooses belongs to the batch, even if the left operand is the same all along it.
Dimension resultAxes(const Node& node, const std::optional<Selector>& selector,
                     const std::function<bool(bool inLhs, bool inRhs)>& belongs) {
  const op::Contract& contract = *node.as<op::Contract>();
  return {domainOf(node), filtered(counting(node.types[0].shape.size()), [&](size_t axis) {
            const bool chooses = selector && contains(selector->axes, axis);
            return belongs(chooses || contains(contract.lhsAxes, axis), contains(contract.rhsAxes, axis));
          })};
}

}  // namespace

MatrixProduct::MatrixProduct(const Problem& problem)
    : node(&problem.anchor()),
      domain(domainOf(*node)),
      selector(Selector::of(*node, 1)),
      batch(resultAxes(*node, selector, [](bool inLhs, bool inRhs) { return inLhs && inRhs; })),
      rows(resultAxes(*node, selector, [](bool, bool inRhs) { return !inRhs; })),
      columns(resultAxes(*node, selector, [](bool inLhs, bool inRhs) { return !inLhs && inRhs; })),
      lhs(sourceOf(problem, node->inputs[0], lhsIndex({anyIndex(domain)})).value_or(Source{})) {
  Axes axes = counting(node->types[0].shape.size(), domain.size());
  std::ranges::stable_sort(axes, std::greater<>(), [&](size_t axis) {
    const Expr step = substituteIndices(lhs.offset, placed(Index(domain.size()), {axis}, {1})) -
                      substituteIndices(lhs.offset, Index(domain.size()));
    // Packed weights follow this order, so it must not depend on the sizes that a decision is for.
    return std::pair(lhs.mask.mentions(Expr::index(axis, domain[axis])), std::abs(Sizes().of(step)));
  });
  summed = coalesce(domain, axes, {lhs.offset, lhs.mask});

  const Shape shape = {selector ? selector->matrices : batch.extent(), sum().extent(), columns.extent()};
  if (!isStatic(shape) || (!selector && !followsFromConstants(node->inputs[1]))) return;
  const Index at = anyIndex(shape);
  const Point element = sum().at(at[1]) + columns.at(at[2]);
  weights =
      Weights::of(problem.fused(), node->inputs[1], shape, rhsIndex(selector ? element : element + batch.at(at[0])));
}

Expr MatrixProduct::matrixAt(Context& context, Expr position) const {
  if (!selector) return position;
  const Node& gather = *selector->gathers[0];
  const op::Addressing& addressing = gather.as<op::Gather>()->addressing;
  const Index index = substituteIndices(selector->index, batch.at(position).position);
  const Expr matrix = Elements(context, {}).address(gather, addressing, index, 1).index[addressing.indirectAxes[0]];
  context.settleCoordinate(selector->gathers, matrix);
  return matrix;
}

Index MatrixProduct::lhsIndex(const Point& point) const {
  return picked(point.position, node->as<op::Contract>()->lhsAxes);
}

Index MatrixProduct::rhsIndex(const Point& point) const {
  return picked(point.position, node->as<op::Contract>()->rhsAxes);
}

std::optional<StoredElement> MatrixProduct::storedLhs(const Problem& problem) const {
  return traceToMemory(problem, node->inputs[0], lhsIndex({anyIndex(domain)}), 1);
}

Dimension MatrixProduct::sum() const {
  Axes axes;
  for (const Dimension& dimension : summed) axes = concatenated(axes, dimension.axes());
  return {domain, axes};
}

Packing MatrixProduct::panelsOfWeights(const Dimension& whole, const Dimension& cut, int64_t panelWidth) const {
  if (selector) {
    const Weights::Part& part = weights->parts[0];
    const Index at = anyIndex({selector->matrices, whole.extent(), cut.extent()});
    const Index element = whole.axes() == columns.axes() ? Index{at[0], at[2], at[1]} : at;
    return *Packing::panels(part.constant, substituteIndices(part.index, element), {selector->matrices},
                            {whole.extent()}, {cut.extent()}, panelWidth);
  }
  const Axes axes = joined({batch.axes(), whole.axes(), cut.axes()});
  const Point anywhere{placed(Index(domain.size()), axes, anyIndex(picked(domain, axes)))};
  return *Packing::panels(weights->operand, rhsIndex(anywhere), batch.shape(), whole.shape(), cut.shape(), panelWidth);
}

}  // namespace ingot::kernel
