#include "codegen/matrix_product.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

Dimension resultAxes(const Node& node, const std::function<bool(bool inLhs, bool inRhs)>& belongs) {
  const op::Contract& contract = *node.as<op::Contract>();
  return {domainOf(node), filtered(counting(node.types[0].shape.size()), [&](size_t axis) {
            return belongs(contains(contract.lhsAxes, axis), contains(contract.rhsAxes, axis));
          })};
}

}  // namespace

MatrixProduct::MatrixProduct(const Context& context)
    : node(*context.group().anchors[0].node),
      domain(domainOf(node)),
      batch(resultAxes(node, [](bool inLhs, bool inRhs) { return inLhs && inRhs; })),
      rows(resultAxes(node, [](bool, bool inRhs) { return !inRhs; })),
      columns(resultAxes(node, [](bool inLhs, bool inRhs) { return !inLhs && inRhs; })),
      lhs(sourceOf(context, node.inputs[0], lhsIndex({anyIndex(domain)})).value_or(Source{})) {
  Axes axes = counting(node.types[0].shape.size(), domain.size());
  std::ranges::stable_sort(axes, std::greater<>(), [&](size_t axis) {
    const Expr step = substituteIndices(lhs.offset, placed(Index(domain.size()), {axis}, {1})) -
                      substituteIndices(lhs.offset, Index(domain.size()));
    return std::pair(lhs.mask.mentions(Expr::index(axis, domain[axis])), std::abs(typicalValue(step)));
  });
  summed = coalesce(domain, axes, {lhs.offset, lhs.mask});
}

Index MatrixProduct::lhsIndex(const Point& point) const {
  return picked(point.position, node.as<op::Contract>()->lhsAxes);
}

Index MatrixProduct::rhsIndex(const Point& point) const {
  return picked(point.position, node.as<op::Contract>()->rhsAxes);
}

std::optional<StoredElement> MatrixProduct::storedLhs(const Context& context) const {
  return traceToMemory(context, node.inputs[0], lhsIndex({anyIndex(domain)}), 1);
}

Dimension MatrixProduct::sum() const {
  Axes axes;
  for (const Dimension& dimension : summed) axes = concatenated(axes, dimension.axes());
  return {domain, axes};
}

std::optional<Packing> MatrixProduct::packedRhs(const Dimension& whole, const Dimension& cut,
                                                int64_t panelWidth) const {
  const Axes axes = joined({batch.axes(), whole.axes(), cut.axes()});
  const Point anywhere{placed(Index(domain.size()), axes, anyIndex(picked(domain, axes)))};
  return Packing::panels(node.inputs[1], rhsIndex(anywhere), batch.shape(), whole.shape(), cut.shape(), panelWidth);
}

}  // namespace ingot::kernel
