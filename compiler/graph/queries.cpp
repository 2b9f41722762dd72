#include "compiler/graph/queries.hpp"

namespace ingot {

void forEachNode(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node* node : block.nodes) {
    for (const Block* nested : node->blocks()) forEachNode(*nested, visit);
    visit(*node);
  }
}

bool variesWithQueryAndKey(const Index& index, const Shape& scores) {
  const Index axes = anyIndex(scores);
  return std::all_of(axes.end() - 2, axes.end(), [&](Expr axis) {
    return !axis.isConstant() && std::ranges::any_of(index, [&](Expr at) { return at.mentions(axis); });
  });
}

}  // namespace ingot
