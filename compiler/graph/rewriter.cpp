#include "compiler/graph/rewriter.hpp"

#include "compiler/graph/folding.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

Expr resized(Expr a, const Rewriter::Sizes& sizes) {
  return substitute(a, [&](const Atom& variable) {
    if (variable.kind == AtomKind::Symbol) return sizes(variable);
    return std::optional(Expr::index(variable.number, resized(variable.operands[0], sizes)));
  });
}

Node resized(Node node, const Rewriter::Sizes& sizes) {
  if (!sizes) return node;
  const auto one = [&](Expr& a) { a = resized(a, sizes); };
  for (TensorType& type : node.types) std::ranges::for_each(type.shape, one);
  forEachExpr(node.operation, one);
  return node;
}

}  // namespace

Graph Rewriter::apply(const Graph& graph, Rule rule) { return Rewriter(std::move(rule)).run(graph); }

Graph Rewriter::withSizes(const Graph& graph, const Sizes& sizes) {
  Rewriter rewriter([](Rewriter&, const Node&) { return std::nullopt; });
  rewriter.sizes_ = sizes;
  return rewriter.run(graph);
}

Graph Rewriter::reframed(const Graph& graph, const Frame& frame, Rule rule, const Sizes& sizes) {
  Rewriter rewriter(std::move(rule));
  const auto& learned = rewriter.learned_.emplace();
  rewriter.sizes_ = [&](const Atom& symbol) -> std::optional<Expr> {
    if (const auto found = learned.find(Expr::of(&symbol)); found != learned.end()) return found->second;
    return sizes ? sizes(symbol) : std::nullopt;
  };
  const auto typeOf = [&](Value parameter) { return resized(*parameter.node, rewriter.sizes_).types[0]; };
  const Values parameters = frame.start(rewriter.builder_, mapped(graph.body.parameters, typeOf));
  const Values results = rewriter.copyNodes(graph.body, parameters);
  rewriter.builder_.setOrigin({});
  return frame.finish(rewriter.builder_, results);
}

bool Rewriter::learnsSizes(const op::BindSize& bind, Value tensor) {
  const std::optional<Exprs> elements = learned_ ? foldSizes(*tensor.node) : std::nullopt;
  for (size_t k = 0; elements && k < elements->size(); ++k) {
    const Interval bounds = bind.symbols[k].bounds();
    learned_->emplace(bind.symbols[k], clamp((*elements)[k], bounds.lo, bounds.hi));
  }
  return elements.has_value();
}

Values Rewriter::inlined(const Node& branch, const Block& taken) {
  const Values results = copyNodes(taken, {});
  for (size_t k = 0; k < results.size(); ++k) {
    for (size_t axis = 0; axis < results[k].rank(); ++axis) {
      const Expr size = branch.types[k].shape[axis];
      if (size != results[k].shape()[axis]) learned_->emplace(size, results[k].shape()[axis]);
    }
  }
  return results;
}

Graph Rewriter::run(const Graph& graph) {
  const Values parameters = mapped(counting(graph.inputs.size()), [&](size_t k) {
    return builder_.input(graph.inputs[k], resized(*graph.body.parameters[k].node, sizes_).types[0]);
  });
  const Values outputs = copyNodes(graph.body, parameters);
  for (const NamedTensor& tensor : graph.tensors) {
    if (const auto value = survivorOf(tensor.value)) builder_.name({tensor.name, tensor.graphs, *value});
  }
  Graph copy = builder_.finish(concatenated(graph.outputNames, addedNames_), concatenated(outputs, addedOutputs_));
  copy.dimensions = graph.dimensions;
  return copy;
}

/// A view that only rearranges a value lives as long as that does.
std::optional<Value> Rewriter::survivorOf(Value old) {
  if (!copies_.contains(old.node)) {
    const auto* view = old.as<op::View>();
    if (view == nullptr || !view->inverse || !survivorOf(old.input(0))) return std::nullopt;
    copies_[old.node] = copyNode(resized(*old.node, sizes_));
  }
  return copies_.at(old.node)[old.result];
}

void Rewriter::addOutput(const std::string& name, Value value) {
  addedNames_.push_back(name);
  addedOutputs_.push_back(value);
}

Value Rewriter::operator[](Value old) {
  if (!copies_.contains(old.node)) {
    if (const auto* constant = old.as<op::Constant>()) {
      copies_[old.node] = {builder_.constant(constant->tensor, constant->isEncoded)};
    } else {
      counterparts(old.node->inputs);
      rewrite(*old.node);
    }
  }
  return copies_.at(old.node)[old.result];
}

Values Rewriter::counterparts(const Values& old) {
  return mapped(old, [&](Value value) { return (*this)[value]; });
}

Values Rewriter::copyNodes(const Block& block, const Values& parameters) {
  for (size_t k = 0; k < parameters.size(); ++k) copies_[block.parameters[k].node] = {parameters[k]};
  for (const Node* node : block.nodes) rewrite(*node);
  return counterparts(block.results);
}

void Rewriter::rewrite(const Node& node) {
  if (copies_.contains(&node)) return;
  builder_.setOrigin(node.origins);
  const std::optional<Value> replacement = rule_(*this, node);
  copies_[&node] = replacement ? Values{*replacement} : copyNode(sizes_ ? resized(node, sizes_) : node);
}

Block Rewriter::copyBlock(const Block& block) {
  return builder_.block(
      mapped(block.parameters, [&](Value parameter) { return resized(*parameter.node, sizes_).types[0]; }),
      [&](const Values& parameters) { return copyNodes(block, parameters); });
}

Values Rewriter::copyNode(const Node& node) {
  Values inputs = counterparts(node.inputs);
  if (const auto* view = node.as<op::View>()) return {builder_.view(inputs[0], node.types[0].shape, *view)};
  if (!node.hasEffects()) return {builder_.add(node.operation, std::move(inputs), node.types[0])};
  if (const auto* check = node.as<op::Check>(); check && check->condition == 1) return {};
  if (const auto* bind = node.as<op::BindSize>(); bind && learnsSizes(*bind, inputs[0])) return {};
  Operation operation = node.operation;
  if (auto* branch = std::get_if<op::If>(&operation)) {
    const Block& taken = branch->condition != 0 ? branch->then : branch->otherwise;
    if (learned_ && branch->condition.isConstant()) return inlined(node, taken);
    // One that binds sizes has to stay, since later nodes and the outputs name them.
    const auto typeOf = [&](Value result) { return resized(*result.node, sizes_).types[result.result]; };
    if (branch->condition.isConstant() && mapped(taken.results, typeOf) == node.types) return copyNodes(taken, {});
    branch->then = copyBlock(branch->then);
    branch->otherwise = copyBlock(branch->otherwise);
  }
  if (auto* loop = std::get_if<op::Loop>(&operation)) loop->body = copyBlock(loop->body);
  return builder_.addWithEffects(std::move(operation), std::move(inputs), node.types);
}

}  // namespace ingot
