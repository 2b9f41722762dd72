#include "codegen/dimensions.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/serial/generators.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {

void writeScatter(Context& context) {
  const Shape& domain = context.group().domain;
  const Node& node = *context.group().anchors[0].node;
  const op::Scatter& scatter = *node.as<op::Scatter>();
  // Updates that differ in a coordinate of the target never meet. A GPU needs the threads that this gives it; a CPU
  // does better to follow memory.
  const auto& [coordinates, indirect] = scatter.addressing;
  const Index direct = picked(coordinates, otherAxes(coordinates.size(), indirect));
  const Axes independent = filtered(counting(domain.size()), [&](size_t axis) {
    return context.writer().isForGpu() && contains(direct, Expr::index(axis, domain[axis]));
  });
  const Dimension tasks(domain, independent);
  const Point origin = tasks.at(context.tasks({tasks.extent()}, 1)[0]);
  const auto dimensions =
      mapped(otherAxes(domain.size(), independent), [&](size_t axis) { return Dimension(domain, {axis}); });
  Indexer& indexer = context.indexer();
  forPoints(indexer, dimensions, origin, [&](const Point& point) {
    Elements elements(context, point);
    const auto [index, valid] = elements.address(node, scatter.addressing, point.position, 1);
    const Access target = context.locate(node.result(), index, valid);
    const Val update = elements.at(node.inputs.back(), point.position);
    store(indexer, target, scatter.combine ? apply(*scatter.combine, load(indexer, target), update) : update);
  });
}

}  // namespace ingot::kernel
