#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

struct Survey {
  bool attends = false;
  /// The symbols in the shapes of what is appended to inputs of a free length.
  Exprs newSizes;
};

void survey(const Block& block, const Graph& graph, Survey& found) {
  for (const Node* node : block.nodes) {
    for (const Block* nested : node->blocks()) survey(*nested, graph, found);
    found.attends |= node->as<op::Attention>() != nullptr;
    const auto* concat = node->as<op::Concat>();
    if (concat == nullptr || !contains(graph.body.parameters, node->inputs[0])) continue;
    const Expr past = node->inputs[0].shape()[concat->axis];
    if (past.isConstant()) continue;
    for (const Expr size : node->inputs.back().shape()) {
      for (const Atom* symbol : size.variables()) {
        const auto isFed = [&](const Input& input) { return contains(input.shape, Expr::of(symbol)); };
        if (Expr::of(symbol) != past && symbol->bounds.contains(1) && std::ranges::any_of(graph.inputs, isFed)) {
          addUnique(found.newSizes, Expr::of(symbol));
        }
      }
    }
  }
}

}  // namespace

std::optional<Specialised> specialiseForOneToken(const Graph& graph) {
  Survey found;
  survey(graph.body, graph, found);
  if (!found.attends || found.newSizes.empty()) return std::nullopt;
  const auto pin = [&](const Atom& symbol) {
    return contains(found.newSizes, Expr::of(&symbol)) ? std::optional(Expr(1)) : std::nullopt;
  };
  return Specialised{product(mapped(found.newSizes, [](Expr size) { return equal(size, 1); })),
                     Rewriter::withSizes(graph, pin)};
}

}  // namespace ingot
