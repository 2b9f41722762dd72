#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// Adds the symbols in the shape of what the node appends to an input of a free length.
void noteNewSizes(const Node& node, const Graph& graph, Exprs& newSizes) {
  const auto* concat = node.as<op::Concat>();
  if (concat == nullptr || !contains(graph.body.parameters, node.inputs[0])) return;
  const Expr past = node.inputs[0].shape()[concat->axis];
  if (past.isConstant()) return;
  for (const Expr size : node.inputs.back().shape()) {
    for (const Atom* variable : size.variables()) {
      const Expr symbol = Expr::of(variable);
      if (symbol != past && symbol.bounds().contains(1) && isFed(symbol, graph.inputs)) addUnique(newSizes, symbol);
    }
  }
}

}  // namespace

std::optional<Specialised> specialiseForOneToken(const Graph& graph) {
  bool attends = false;
  Exprs newSizes;
  forEachNode(graph.body, [&](const Node& node) {
    attends |= node.as<op::Attention>() != nullptr;
    noteNewSizes(node, graph, newSizes);
  });
  if (!attends || newSizes.empty()) return std::nullopt;
  const auto pin = [&](const Atom& symbol) {
    return contains(newSizes, Expr::of(&symbol)) ? std::optional(Expr(1)) : std::nullopt;
  };
  return Specialised{product(mapped(newSizes, [](Expr size) { return equal(size, 1); })),
                     Rewriter::withSizes(graph, pin)};
}

}  // namespace ingot
