#include "tools/driver/decoding/limits.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/generation/format.hpp"

namespace ingot::decoding {
namespace {

/// The least value of `past` from 1 on at which a condition on it alone fails.
int64_t firstFailure(const Exprs& conditions, Expr past) {
  const auto hold = [&](int64_t value) {
    return std::ranges::none_of(conditions, [&](Expr condition) { return substitute(condition, past, value) == 0; });
  };
  int64_t good = 0;
  for (int64_t step = past.bounds().hi / 2; step > 0; step /= 2) good += hold(good + step) ? step : 0;
  return good + 1;
}

/// Visits each tensor of coordinates, under its views and casts, with the size of the axis that it is for.
void forEachCoordinate(const Graph& graph, const std::function<void(Value source, Expr size)>& visit) {
  forEachNode(graph.body, [&](const Node& node) {
    const auto* gather = node.as<op::Gather>();
    for (size_t k = 0; gather != nullptr && k < gather->addressing.indirectAxes.size(); ++k) {
      Value source = viewedValue(node.inputs[k + 1]);
      while (isMap(source, ScalarOp::Cast)) source = viewedValue(source.input(0));
      visit(source, node.inputs[0].shape()[gather->addressing.indirectAxes[k]]);
    }
  });
}

}  // namespace

int64_t contextOf(const Graph& oneToken, Expr past) {
  Exprs conditions;
  for (const Node* node : oneToken.body.nodes) {
    if (const auto* check = node->as<op::Check>()) addUnique(conditions, check->condition);
  }
  forEachCoordinate(oneToken, [&](Value source, Expr size) {
    if (const auto* iota = source.as<op::Iota>()) addUnique(conditions, less(iota->element, size));
  });
  return firstFailure(conditions, past);
}

int64_t lengthBeforeBranching(const Graph& oneToken, Expr past) {
  Exprs conditions;
  forEachNode(oneToken.body, [&](const Node& node) {
    if (const auto* branch = node.as<op::If>())
      addUnique(conditions, equal(branch->condition, substitute(branch->condition, past, 0)));
  });
  return firstFailure(conditions, past);
}

int64_t vocabularyOf(const Graph& oneToken) {
  int64_t vocabulary = oneToken.body.results[0].shape().back().value();
  forEachCoordinate(oneToken, [&](Value source, Expr size) {
    if (source == oneToken.body.parameters[runtime_v1::format::kTable])
      vocabulary = std::min(vocabulary, size.bounds().hi);
  });
  return vocabulary;
}

}  // namespace ingot::decoding
