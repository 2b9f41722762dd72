#pragma once

#include <unordered_map>

#include "compiler/graph/builder.hpp"

namespace ingot {

/// Copies a graph through a Builder, letting a rule replace nodes on the way. What a replacement leaves unused is
/// dropped.
class Rewriter {
 public:
  /// Returns a value of the new graph to stand for the node's result, or nothing to copy the node.
  using Rule = std::function<std::optional<Value>(Rewriter&, const Node&)>;
  static Graph apply(const Graph& graph, Rule rule);
  /// The graph with values for some of its inputs' symbols.
  using Sizes = std::function<std::optional<Expr>(const Atom& symbol)>;
  static Graph withSizes(const Graph& graph, const Sizes& sizes);

  /// What makes a graph with other inputs and outputs of one.
  struct Frame {
    /// Declares the inputs, and gives what stands for the old ones, which have these types at the new sizes.
    std::function<Values(Builder&, const std::vector<TensorType>&)> start;
    /// Ends the graph, given what stands for the old outputs.
    std::function<Graph(Builder&, const Values&)> finish;
  };
  /// Sizes that were read from tensors or left by branches become expressions, wherever the new inputs decide them.
  static Graph reframed(const Graph& graph, const Frame& frame, Rule rule, const Sizes& sizes = {});

  Builder& builder() { return builder_; }
  /// The new graph's counterpart of a value of the old. A node that comes later in the block is copied ahead of time.
  Value operator[](Value old);
  /// After the graph's own.
  void addOutput(const std::string& name, Value value);

 private:
  explicit Rewriter(Rule rule) : rule_(std::move(rule)) {}
  Graph run(const Graph& graph);
  Values counterparts(const Values& old);
  Values copyNodes(const Block& block, const Values& parameters);
  Block copyBlock(const Block& block);
  void rewrite(const Node& node);
  Values copyNode(const Node& node);
  bool learnsSizes(const op::BindSize& bind, Value tensor);
  Values inlined(const Node& branch, const Block& taken);
  std::optional<Value> survivorOf(Value old);

  Rule rule_;
  Sizes sizes_;
  /// Only while reframing.
  std::optional<std::unordered_map<Expr, Expr>> learned_;
  Builder builder_;
  std::vector<std::string> addedNames_;
  Values addedOutputs_;
  std::unordered_map<const Node*, Values> copies_;
};

}  // namespace ingot
