#include "frontend_onnx/model.hpp"

#include <set>
#include <unordered_map>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

class NodeOrder {
 public:
  explicit NodeOrder(const GraphDef& graph) : graph_(graph), operands_(graph.nodes.size()) {
    for (const ValueDef& input : graph.inputs) sources_.insert(input.name);
    for (const auto& [name, tensor] : graph.initializers) sources_.insert(name);
    for (size_t k = 0; k < graph.nodes.size(); ++k) {
      for (const std::string& name : graph.nodes[k].outputs) {
        if (name.empty() || (!sources_.contains(name) && producers_.emplace(name, k).second)) continue;
        throw UserError(text("the tensor ", quote(name), " is defined twice"));
      }
    }
    findNeededNodes();
  }

  Names captures() const { return {captures_.begin(), captures_.end()}; }

  /// Keeps the file's order where that is valid. Uses a stack of its own, since a chain may be very long.
  std::vector<size_t> sorted() const {
    enum class State : uint8_t { New, Open, Placed };
    std::vector<State> states(graph_.nodes.size(), State::New);
    std::vector<size_t> order;
    for (std::vector<size_t> stack(needed_.rbegin(), needed_.rend()); !stack.empty();) {
      const size_t node = stack.back();
      if (states[node] != State::New) {
        if (states[node] == State::Open) order.push_back(node);
        states[node] = State::Placed;
        stack.pop_back();
        continue;
      }
      states[node] = State::Open;
      for (const size_t operand : operands_[node]) {
        if (states[operand] == State::New) stack.push_back(operand);
        if (states[operand] != State::Open) continue;
        throw UserError(text("the graph has a cycle through node ", quote(graph_.nodes[operand].name)));
      }
    }
    return order;
  }

 private:
  std::vector<size_t> producersOf(const Names& names) {
    std::vector<size_t> nodes;
    for (const std::string& name : names) {
      if (const auto found = producers_.find(name); found != producers_.end()) {
        nodes.push_back(found->second);
      } else if (!name.empty() && !sources_.contains(name)) {
        captures_.insert(name);
      }
    }
    return nodes;
  }

  void findNeededNodes() {
    std::vector<size_t> pending = producersOf(mapped(graph_.outputs, [](const ValueDef& out) { return out.name; }));
    while (!pending.empty()) {
      const size_t node = pending.back();
      pending.pop_back();
      if (!needed_.insert(node).second) continue;
      operands_[node] = producersOf(graph_.nodes[node].reads());
      pending.insert(pending.end(), operands_[node].begin(), operands_[node].end());
    }
  }

  const GraphDef& graph_;
  std::set<std::string> sources_;
  std::set<std::string> captures_;
  std::unordered_map<std::string, size_t> producers_;
  std::vector<std::vector<size_t>> operands_;
  std::set<size_t> needed_;
};

}  // namespace

void orderNodes(GraphDef& graph) {
  const NodeOrder order(graph);
  graph.captures = order.captures();
  graph.nodes = mapped(order.sorted(), [&](size_t k) { return std::move(graph.nodes[k]); });
}

std::vector<const GraphDef*> NodeDef::subgraphs() const {
  std::vector<const GraphDef*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute.value)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

Names NodeDef::reads() const {
  Names names = inputs;
  for (const GraphDef* nested : subgraphs()) names = concatenated(names, nested->captures);
  return names;
}

const FunctionDef* Model::functionCalledBy(const NodeDef& node) const {
  const auto found = functions.find({node.qualifiedType(), node.overload});
  return found == functions.end() ? nullptr : &found->second;
}

}  // namespace ingot::frontend
