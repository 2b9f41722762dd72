#include "compiler/graph/size_inference.hpp"

#include <utility>

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

class SizeKnowledge {
 public:
  SizeKnowledge(std::vector<Input> inputs, const std::vector<std::string>& unfed)
      : unfed_(unfed),
        declared_(std::move(inputs)),
        shapes_(mapped(declared_, [](const Input& input) { return input.shape; })) {}

  Values start(Builder& builder, const std::vector<DType>& types) const {
    const Values parameters =
        mapped(counting(types.size()), [&](size_t k) { return builder.input(declared_[k], {types[k], shapes_[k]}); });
    for (const op::Check& check : concatenated(merges_, facts_)) builder.require(check.condition, check.message);
    return parameters;
  }

  /// Returns whether building again could give a simpler graph.
  bool learnFrom(const Graph& graph) {
    const std::vector<op::Check> before = std::exchange(facts_, {});
    for (const Node* node : graph.body.nodes) {
      const auto* check = node->as<op::Check>();
      if (check != nullptr && concernsInputsOnly(check->condition)) facts_.push_back(*check);
    }
    const bool learned = facts_.size() != before.size();
    // Each use changes the other facts, so an earlier one may become usable.
    for (size_t k = 0; k < facts_.size();) k = use(facts_[k]) ? 0 : k + 1;
    std::erase_if(facts_, [](const op::Check& fact) { return fact.condition == 1; });
    return learned;
  }

 private:
  /// The symbols that inputs still depend on, in order of first appearance.
  Exprs freeSymbols() const {
    Exprs symbols;
    for (const Shape& shape : shapes_) {
      for (const Expr size : shape) {
        for (const Atom* symbol : size.variables()) addUnique(symbols, Expr::of(symbol));
      }
    }
    return symbols;
  }

  bool isGiven(Expr symbol) const {
    return std::ranges::any_of(
        declared_, [&](const Input& input) { return contains(input.shape, symbol) && !contains(unfed_, input.name); });
  }

  bool concernsInputsOnly(Expr condition) const {
    const Exprs symbols = freeSymbols();
    return std::ranges::all_of(condition.variables(), [&](const Atom* v) { return contains(symbols, Expr::of(v)); });
  }

  bool use(const op::Check& fact) {
    const Atom* test = fact.condition.atom();
    if (test == nullptr || (test->kind != AtomKind::IsZero && test->kind != AtomKind::NonNegative)) return false;
    const Expr difference = test->operands[0];
    Exprs symbols = freeSymbols();
    std::ranges::reverse(symbols);
    for (const Expr symbol : symbols) {
      const Expr sign = strideOf(difference, symbol).value_or(0);
      if (sign != 1 && sign != -1) continue;
      const Expr solution = symbol - difference * sign;
      if (test->kind == AtomKind::NonNegative) {
        if (!solution.isConstant()) return false;
        const Interval bounds = symbol.bounds();
        narrow(symbol, sign == 1 ? Interval{solution.value(), bounds.hi} : Interval{bounds.lo, solution.value()});
        return true;
      }
      if (solution.bounds().lo < 0) continue;
      if (solution.isConstant() && symbol.bounds().contains(solution.value()) && !isGiven(symbol)) {
        narrow(symbol, solution.bounds());
        return true;
      }
      merges_.push_back(fact);
      replace(symbol, solution);
      return true;
    }
    return false;
  }

  /// Callers still pass the symbol, and the check in `merges_` ties it to its replacement.
  void replace(Expr symbol, Expr replacement) {
    for (Shape& shape : shapes_) {
      for (Expr& size : shape) size = substitute(size, symbol, replacement);
    }
    for (op::Check& fact : facts_) fact.condition = substitute(fact.condition, symbol, replacement);
  }

  /// The runtime checks a symbol's bounds when it binds it.
  void narrow(Expr symbol, Interval bounds) {
    const Expr narrowed = Expr::symbol(symbol.atom()->name, bounds, symbol.atom()->number);
    replace(symbol, narrowed);
    for (Input& input : declared_) std::ranges::replace(input.shape, symbol, narrowed);
    for (op::Check& merge : merges_) merge.condition = substitute(merge.condition, symbol, narrowed);
  }

  const std::vector<std::string>& unfed_;
  std::vector<Input> declared_;
  std::vector<Shape> shapes_;
  std::vector<op::Check> merges_;
  std::vector<op::Check> facts_;
};

}  // namespace

Graph buildInferringSizes(std::vector<Input> inputs, const std::vector<DType>& types,
                          const std::function<Graph(Builder&, const Values&)>& build,
                          const std::vector<std::string>& unfed) {
  constexpr int kMostRounds = 5;
  SizeKnowledge knowledge(std::move(inputs), unfed);
  for (int round = 1;; ++round) {
    Builder builder;
    Graph graph = build(builder, knowledge.start(builder, types));
    if (round == kMostRounds || !knowledge.learnFrom(graph)) return graph;
  }
}

}  // namespace ingot
