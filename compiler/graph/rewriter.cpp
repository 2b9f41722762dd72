#include "compiler/graph/rewriter.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

void countUses(const Block& block, std::unordered_map<Value, size_t>& uses) {
  for (const Node* node : block.nodes) {
    for (const Value input : node->inputs) ++uses[input];
    for (const Block* nested : node->blocks()) countUses(*nested, uses);
  }
  for (const Value result : block.results) ++uses[result];
}

}  // namespace

std::unordered_map<Value, size_t> countUses(const Graph& graph) {
  std::unordered_map<Value, size_t> uses;
  countUses(graph.body, uses);
  return uses;
}

Graph Rewriter::apply(const Graph& graph, Rule rule) {
  Rewriter rewriter(std::move(rule));
  const Values parameters = mapped(counting(graph.inputs.size()), [&](size_t k) {
    return rewriter.builder_.input(graph.inputs[k], graph.body.parameters[k].type());
  });
  return rewriter.builder_.finish(graph.outputNames, rewriter.copyNodes(graph.body, parameters));
}

Value Rewriter::operator[](Value old) {
  const auto* constant = old.as<op::Constant>();
  if (constant != nullptr && !copies_.contains(old.node)) copies_[old.node] = {builder_.constant(constant->tensor)};
  return copies_.at(old.node)[old.result];
}

Values Rewriter::counterparts(const Values& old) {
  return mapped(old, [&](Value value) { return (*this)[value]; });
}

Values Rewriter::copyNodes(const Block& block, const Values& parameters) {
  for (size_t k = 0; k < parameters.size(); ++k) copies_[block.parameters[k].node] = {parameters[k]};
  for (const Node* node : block.nodes) {
    builder_.setOrigin(node->origins);
    const std::optional<Value> replacement = rule_(*this, *node);
    copies_[node] = replacement ? Values{*replacement} : copyNode(*node);
  }
  return counterparts(block.results);
}

Block Rewriter::copyBlock(const Block& block) {
  return builder_.block(mapped(block.parameters, [](Value parameter) { return parameter.type(); }),
                        [&](const Values& parameters) { return copyNodes(block, parameters); });
}

Values Rewriter::copyNode(const Node& node) {
  Values inputs = counterparts(node.inputs);
  if (const auto* view = node.as<op::View>()) return {builder_.view(inputs[0], node.types[0].shape, *view)};
  if (!node.hasEffects()) return {builder_.add(node.operation, std::move(inputs), node.types[0])};
  Operation operation = node.operation;
  if (auto* branch = std::get_if<op::If>(&operation)) {
    branch->then = copyBlock(branch->then);
    branch->otherwise = copyBlock(branch->otherwise);
  }
  if (auto* loop = std::get_if<op::Loop>(&operation)) loop->body = copyBlock(loop->body);
  return builder_.addWithEffects(std::move(operation), std::move(inputs), node.types);
}

}  // namespace ingot
