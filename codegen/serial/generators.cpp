#include "codegen/serial/generators.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

constexpr int64_t kCyclesPerElement = 4;
/// Sinking an element through the heap of a sort.
constexpr int64_t kCyclesPerSink = 64;

/// Of one row in one tree.
constexpr int64_t kCyclesPerWalk = 32;

/// Enough to pay for bringing a bundle of trees into a core's cache.
int64_t rowsOfForestTask(const Target& target) { return target.hasWorkGroups ? 1 : 256; }

/// Updates that differ in a coordinate of the target never meet. Work-groups need the threads that this gives them; a
/// core does better to follow memory.
Axes independentAxes(const Problem& problem, const op::Scatter& scatter) {
  const Shape& domain = problem.group().domain;
  const auto& [coordinates, indirect] = scatter.addressing;
  const Index direct = picked(coordinates, otherAxes(coordinates.size(), indirect));
  return filtered(counting(domain.size()), [&](size_t axis) {
    return problem.target().hasWorkGroups && contains(direct, Expr::index(axis, domain[axis]));
  });
}

SerialDesign designOf(const Problem& problem) {
  const Shape& domain = problem.group().domain;
  const Node& node = problem.anchor();
  if (const auto* scatter = node.as<op::Scatter>()) {
    const Axes axes = independentAxes(problem, *scatter);
    return {{domain, axes}, product(picked(domain, otherAxes(domain.size(), axes))) * kCyclesPerElement};
  }
  if (node.as<op::Forest>()) {
    const int64_t rows = rowsOfForestTask(problem.target());
    const Shape& bundles = node.inputs[op::Forest::kBundles].shape();
    const Expr blocks = ceilDiv(domain[0], rows);
    // Neighbouring tasks share their trees.
    return {{{domain[1], blocks}, {0, 1}}, min(domain[0], rows) * bundles[1] * bundles[2] * kCyclesPerWalk};
  }
  const auto* sort = node.as<op::Sort>();
  const size_t axis = sort != nullptr ? sort->axis : node.as<op::Scan>()->axis;
  const Expr sinks = sort != nullptr ? node.types[0].shape[axis] : 0;
  return {{domain, otherAxes(domain.size(), {axis})},
          node.inputs[0].shape()[axis] * kCyclesPerElement + sinks * kCyclesPerSink};
}

}  // namespace

SerialDesign decideSerial(Decider& decider) {
  SerialDesign design = designOf(decider);
  const Target& target = decider.target();
  const auto atOnce = static_cast<double>(target.hasWorkGroups ? target.multiprocessors * target.workGroupThreads : 1);
  decider.estimate([tasks = design.tasks.shape(), each = design.taskCycles, atOnce](const Sizes& sizes) {
    return std::max(sizes.countOf(tasks) / atOnce, 1.0) * sizes.countOf({each});
  });
  return design;
}

void write(Context& context, const SerialDesign& design) {
  const Expr each = context.group().kind == GroupKind::Sort ? tasksPerSortedRow(context.anchor()) : 1;
  const Index task = context.tasks({design.tasks.extent(), each}, design.taskCycles);
  const Point point = design.tasks.at(task[0]);
  switch (context.group().kind) {
    case GroupKind::Scan: return writeScan(context, point);
    case GroupKind::Scatter: return writeScatter(context, point, design.tasks.axes());
    case GroupKind::Forest: {
      const int64_t rows = rowsOfForestTask(context.target());
      const Expr first = point.position[1] * rows;
      return writeForest(context, point.position[0], first, min(context.group().domain[0] - first, rows));
    }
    default: return writeSort(context, point, task[1]);
  }
}

}  // namespace ingot::kernel
