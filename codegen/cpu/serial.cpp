// Scans and scatters, whose steps depend on one another and so run in order.
#include "codegen/cpu/generators.hpp"
#include "codegen/cpu/tiling.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {

void writeScan(Context& context) {
  const Shape& domain = context.group().domain;
  const Anchor& anchor = context.group().anchors[0];
  const op::Scan& scan = *anchor.node->as<op::Scan>();
  const Dimension along(domain, {scan.axis});
  const Dimension rows(domain, otherAxes(domain.size(), {scan.axis}));
  const Point row = rows.at(context.tasks({rows.extent()}, along.extent() * 4)[0]);

  Writer& writer = context.writer();
  const Val running = writer.variable(writer.constant(identityOf(scan.combine, anchor.node->types[0].dtype)));
  context.indexer().loop(along.extent(), [&](Expr step) {
    Elements elements(context, row + along.at(step));
    const Val before = writer.get(running);
    const Val after = apply(scan.combine, before, elements.operandOf(anchor));
    writer.set(running, after);
    elements.define(anchor.node->result(), after);
    elements.storeAll();
  });
}

void writeScatter(Context& context) {
  const Shape& domain = context.group().domain;
  const Node& node = *context.group().anchors[0].node;
  const op::Scatter& scatter = *node.as<op::Scatter>();
  const auto dimensions = mapped(counting(domain.size()), [&](size_t axis) { return Dimension(domain, {axis}); });
  context.tasks({}, 1);
  Indexer& indexer = context.indexer();
  forPoints(indexer, dimensions, {Index(domain.size())}, [&](const Point& point) {
    Elements elements(context, point);
    const auto [index, valid] = elements.address(node, scatter.addressing, point.position, 1);
    const Access target = context.locate(node.result(), index, valid);
    const Val update = elements.at(node.inputs.back(), point.position);
    store(indexer, target, scatter.combine ? apply(*scatter.combine, load(indexer, target), update) : update);
  });
}

}  // namespace ingot::kernel::cpu
