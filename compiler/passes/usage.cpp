#include "compiler/passes/usage.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Usages = std::unordered_map<Value, Usage>;

void noteRead(Usages& usages, const Node& reader, Value value, bool reread) {
  for (; value.as<op::View>(); value = value.input(0)) {
    reread = reread || typicalCount(value.shape()) > typicalCount(value.input(0).shape());
  }
  usages[value].readers.insert(&reader);
  usages[value].reread |= reread;
}

/// A contraction reads its left operand once for each panel of the right, so that operand comes from memory.
/// Padding is tested once for each unpadded run of the sum; where runs are short or strided, a padded copy is cheaper.
void noteLeftOperand(Usages& usages, const Node& contraction) {
  constexpr double kShortestRun = 16;
  const Shape domain = domainOf(contraction);
  Index index = picked(anyIndex(domain), contraction.as<op::Contract>()->lhsAxes);
  Value value = contraction.inputs[0];
  for (; value.as<op::View>(); value = value.input(0)) {
    const op::View& view = *value.as<op::View>();
    const Expr mask = substituteIndices(view.mask, index);
    const Axes unpadded = filtered(counting(contraction.types[0].shape.size(), domain.size()),
                                   [&](size_t axis) { return !mask.mentions(Expr::index(axis, domain[axis])); });
    const bool slow = typicalCount(picked(domain, unpadded)) < kShortestRun || viewedValue(value).as<op::Parameter>();
    if (mask != 1 && (slow || view.fill.bits != 0)) break;
    index = substituteIndices(view.index, index);
  }
  usages[value].needsBuffer = true;
}

void noteBoundary(Usages& usages, Value value) {
  usages[value].needsBuffer = usages[value].rowMajor = true;
  // A stored view reads its input as a kernel would.
  if (value.as<op::View>()) noteRead(usages, *value.node, value, false);
}

void noteBlock(Usages& usages, const Block& block) {
  for (const Node* node : block.nodes) {
    if (node->as<op::View>()) continue;
    for (size_t k = 0; k < node->inputs.size(); ++k) {
      noteRead(usages, *node, node->inputs[k], node->as<op::Sort>() || (node->as<op::Gather>() && k == 0));
      if (node->hasEffects()) noteBoundary(usages, node->inputs[k]);
    }
    if (node->as<op::Contract>()) noteLeftOperand(usages, *node);
    for (const Block* nested : node->blocks()) noteBlock(usages, *nested);
  }
  for (const Value result : block.results) noteBoundary(usages, result);
}

}  // namespace

std::unordered_map<Value, Usage> analyseUsage(const Graph& graph) {
  Usages usages;
  noteBlock(usages, graph.body);
  return usages;
}

}  // namespace ingot
