#include "compiler/graph/queries.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

ptrdiff_t usesOf(Value value, const Block& block) {
  ptrdiff_t uses = std::ranges::count(block.results, value);
  for (const Node* node : block.nodes) {
    uses += std::ranges::count(node->inputs, value);
    for (const Block* nested : node->blocks()) uses += usesOf(value, *nested);
  }
  return uses;
}

/// Whether all that it does is to fill a scatter's result with the tensor that is scattered into.
bool onlyCopiesInto(const Group& group, Value scatter) {
  return group.kind == GroupKind::Pointwise && group.stores.size() == 1 && group.stores[0].target == scatter;
}

}  // namespace

void scatterInPlace(FusedGraph& fused) {
  forEachNode(fused.graph->body, [&](const Node& node) {
    if (!node.as<op::Loop>()) return;
    const Block& body = node.as<op::Loop>()->body;
    for (size_t k = 0; k < body.parameters.size(); ++k) {
      const Value before = body.parameters[k];
      const Value after = body.results[k];
      if (!after.as<op::Scatter>() || after.input(0) != before || usesOf(before, body) != 1 ||
          fused.storedType(before) != fused.storedType(after))
        continue;
      const auto copies = [&](const Stage& stage) {
        return std::holds_alternative<size_t>(stage) && onlyCopiesInto(fused.groups[std::get<size_t>(stage)], after);
      };
      if (std::erase_if(fused.stages.at(&body), copies) > 0) fused.inPlace.insert(after);
    }
  });
}

}  // namespace ingot
