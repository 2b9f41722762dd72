// Copies of a graph for sizes at which it fuses differently. Sizes that only want other tiles get variants of a launch.
#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// Adds the symbols in the shape of what the node appends to an input of a free length, and apart from that
/// those in its own length.
void noteNewSizes(const Node& node, const Graph& graph, Exprs& newSizes, Exprs& lengths) {
  const auto* concat = node.as<op::Concat>();
  if (concat == nullptr || !contains(graph.body.parameters, node.inputs[0])) return;
  const Expr past = node.inputs[0].shape()[concat->axis];
  if (past.isConstant()) return;
  for (const Expr size : node.inputs.back().shape()) {
    for (const Atom* variable : size.variables()) {
      const Expr symbol = Expr::of(variable);
      if (symbol == past || !symbol.bounds().contains(1) || !isFed(symbol, graph.inputs)) continue;
      addUnique(newSizes, symbol);
      if (node.inputs.back().shape()[concat->axis].mentions(symbol)) addUnique(lengths, symbol);
    }
  }
}

using Substitutions = std::vector<std::pair<Expr, Expr>>;

Specialised specialised(const Graph& graph, const Substitutions& substitutions) {
  const auto replacementOf = [&](const Atom& symbol) {
    const auto found = std::ranges::find(substitutions, Expr::of(&symbol), &Substitutions::value_type::first);
    return found == substitutions.end() ? std::nullopt : std::optional(found->second);
  };
  return {product(mapped(substitutions, [](const auto& each) { return equal(each.first, each.second); })),
          Rewriter::withSizes(graph, replacementOf)};
}

/// Makes the two sides of a broadcast one symbol, if both are sizes of the inputs. Gives that symbol, or the size.
Expr unify(Expr size, const Graph& graph, Substitutions& substitutions) {
  for (const auto& [symbol, replacement] : substitutions) size = substitute(size, symbol, replacement);
  if (size.atom() == nullptr || size.atom()->kind != AtomKind::Broadcast) return size;
  const Exprs sides = size.atom()->operands;
  const Expr other = unify(sides[1], graph, substitutions);
  const Expr kept = unify(sides[0], graph, substitutions);
  if (kept == other) return kept;
  if (!isFed(kept, graph.inputs) || !isFed(other, graph.inputs)) return size;
  for (auto& [symbol, replacement] : substitutions) replacement = substitute(replacement, other, kept);
  substitutions.emplace_back(other, kept);
  return kept;
}

/// The free size that counts the product's columns, if its right operand is one of the model's inputs.
std::optional<Expr> fedColumnsOf(const Node& node, const Graph& graph) {
  if (!node.as<op::Contract>()) return std::nullopt;
  Value rhs = node.inputs[1];
  while (rhs.as<op::View>() || isMap(rhs, ScalarOp::Cast)) rhs = rhs.input(0);
  const Expr columns = product(picked(node.types[0].shape, columnAxesOf(node)));
  if (!contains(graph.body.parameters, rhs) || !isFed(columns, graph.inputs) || !columns.bounds().contains(1))
    return std::nullopt;
  return columns;
}

Specialised withOne(const Graph& graph, const Exprs& sizes) {
  return specialised(graph, mapped(sizes, [](Expr size) { return std::pair(size, Expr(1)); }));
}

}  // namespace

std::vector<Specialised> specialiseForOneToken(const Graph& graph) {
  bool attends = false;
  Exprs newSizes;
  Exprs lengths;
  forEachNode(graph.body, [&](const Node& node) {
    attends |= node.as<op::Attention>() != nullptr;
    noteNewSizes(node, graph, newSizes, lengths);
  });
  if (!attends || newSizes.empty()) return {};
  if (lengths.empty() || lengths.size() == newSizes.size()) return {withOne(graph, newSizes)};
  return {withOne(graph, newSizes), withOne(graph, lengths)};
}

std::optional<Specialised> specialiseForOneColumn(const Graph& graph) {
  Exprs columns;
  forEachNode(graph.body, [&](const Node& node) {
    if (const auto size = fedColumnsOf(node, graph)) addUnique(columns, *size);
  });
  if (columns.size() != 1) return std::nullopt;
  const Specialised copy = withOne(graph, columns);
  return Specialised{copy.condition, orientContractions(copy.graph)};
}

std::optional<Specialised> specialiseForEqualSizes(const Graph& graph) {
  // With more, the search alone would take long.
  constexpr size_t kMostSubstitutions = 16;
  Substitutions substitutions;
  forEachNode(graph.body, [&](const Node& node) {
    if (!node.as<op::Map>() || substitutions.size() > kMostSubstitutions) return;
    for (const Expr& size : node.types[0].shape) unify(size, graph, substitutions);
  });
  if (substitutions.empty() || substitutions.size() > kMostSubstitutions) return std::nullopt;
  return specialised(graph, substitutions);
}

}  // namespace ingot
