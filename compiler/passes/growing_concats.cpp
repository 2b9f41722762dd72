#include <utility>

#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {

Graph chainGrowingConcats(const Graph& graph) {
  std::unordered_map<Value, const Node*> latestByFirstPart;
  std::unordered_map<const Node*, const Node*> extended;
  for (const Node* node : graph.body.nodes) {
    const auto* concat = node->as<op::Concat>();
    if (concat == nullptr || concat->firstLength || node->inputs.size() < 2) continue;
    const Node* earlier = std::exchange(latestByFirstPart[node->inputs[0]], node);
    if (earlier != nullptr && earlier->as<op::Concat>()->axis == concat->axis &&
        earlier->inputs.size() < node->inputs.size() &&
        std::equal(earlier->inputs.begin(), earlier->inputs.end(), node->inputs.begin()))
      extended[node] = earlier;
  }
  return Rewriter::apply(graph, [&](Rewriter& rewriter, const Node& node) -> std::optional<Value> {
    const auto found = extended.find(&node);
    if (found == extended.end()) return std::nullopt;
    Values parts = {rewriter[found->second->result()]};
    for (size_t k = found->second->inputs.size(); k < node.inputs.size(); ++k)
      parts.push_back(rewriter[node.inputs[k]]);
    return rewriter.builder().add(node.operation, parts, node.types[0]);
  });
}

}  // namespace ingot
