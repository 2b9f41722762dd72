#include "compiler/passes/state.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// A bound below this is the user's, and so is the capacity.
constexpr int64_t kLargestFixedCapacity = 1 << 17;

/// What a result is made of, if on every path it is `past` with or without new rows.
std::optional<Values> appendsOf(Value result, Value past) {
  if (result == past) return Values{};
  if (result.as<op::Concat>()) return result.input(0) == past ? std::optional(Values{result}) : std::nullopt;
  if (!result.as<op::If>()) return std::nullopt;
  Values all = {result};
  for (const Block* branch : result.node->blocks()) {
    const std::optional<Values> values = appendsOf(branch->results[result.result], past);
    if (!values) return std::nullopt;
    all = concatenated(all, *values);
  }
  return all;
}

/// Sizes are read, and loops carry values, from dense buffers.
bool crossesBoundary(const Block& block, const Values& values) {
  const auto isAmong = [&](Value value) { return contains(values, value); };
  return std::ranges::any_of(block.nodes, [&](const Node* node) {
    if (node->hasEffects() && std::ranges::any_of(node->inputs, isAmong)) return true;
    return std::ranges::any_of(node->blocks(), [&](const Block* nested) {
      for (size_t k = 0; k < nested->results.size(); ++k) {
        if (isAmong(nested->results[k]) && !(node->as<op::If>() && isAmong(node->result(k)))) return true;
      }
      return crossesBoundary(*nested, values);
    });
  });
}

std::optional<Cache> cacheOf(const Graph& graph, size_t input, size_t output) {
  const Value past = graph.body.parameters[input];
  const Value present = graph.body.results[output];
  const std::optional<Values> appends = appendsOf(present, past);
  if (!appends) return std::nullopt;
  const Values values = concatenated(*appends, {past});
  const auto isAmong = [&](Value value) { return contains(values, value); };
  const auto isFed = [&](const Atom* symbol) {
    return std::ranges::any_of(graph.inputs, [&](const Input& fed) { return contains(fed.shape, Expr::of(symbol)); });
  };
  const Axes changed =
      filtered(counting(past.rank()), [&](size_t axis) { return present.shape()[axis] != past.shape()[axis]; });
  if (changed.size() != 1 || past.shape()[changed[0]].isConstant() ||
      std::ranges::count_if(graph.body.results, isAmong) != 1 ||
      !std::ranges::all_of(present.shape()[changed[0]].variables(), isFed) || crossesBoundary(graph.body, values)) {
    return std::nullopt;
  }
  const Expr length = graph.inputs[input].shape[changed[0]];
  const int64_t bound = length.bounds().hi;
  const Expr capacity =
      bound <= kLargestFixedCapacity ? bound : Expr::symbol(length.atom()->name + " capacity", {1, bound}, 1);
  return Cache{graph.inputs[input].name, input, output, changed[0], capacity};
}

}  // namespace

std::vector<Cache> findAppendedStates(const Graph& graph, const std::vector<StateNames>& states) {
  const auto inputNames = mapped(graph.inputs, [](const Input& input) { return input.name; });
  std::vector<Cache> caches;
  for (const auto& [input, output] : states) {
    if (!contains(inputNames, input) || !contains(graph.outputNames, output)) continue;
    if (const auto cache = cacheOf(graph, positionOf(inputNames, input), positionOf(graph.outputNames, output)))
      caches.push_back(*cache);
  }
  return caches;
}

Values valuesIn(const Cache& cache, const Graph& graph) {
  const Value past = graph.body.parameters[cache.input];
  return concatenated(appendsOf(graph.body.results[cache.output], past).value(), {past});
}

}  // namespace ingot
