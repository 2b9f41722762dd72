#include <cmath>
#include <tuple>
#include <unordered_set>

#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool isProduct(Value value) { return value.as<op::Contract>() || isMap(value, ScalarOp::Mul); }
/// The operand of a step that leads to its constant.
Value towardConstant(Value step) { return step.input(isProduct(step) ? 1 : 0); }

bool isSameLinearStep(Value a, Value b) {
  if (a.shape() != b.shape() || a.dtype() != DType::F32 || b.dtype() != DType::F32) return false;
  if (const auto *x = a.as<op::View>(), *y = b.as<op::View>(); x && y)
    return x->mask == 1 && y->mask == 1 && x->index == y->index;
  if (const auto *x = a.as<op::Reduce>(), *y = b.as<op::Reduce>(); x && y)
    return x->combine == ScalarOp::Add && y->combine == ScalarOp::Add && x->axes == y->axes;
  if (const auto *x = a.as<op::Contract>(), *y = b.as<op::Contract>(); x && y) {
    const auto fields = [](const op::Contract* c) {
      return std::tie(c->lhsAxes, c->rhsAxes, c->summed, c->keepsInputsNarrow, c->halfSumSteps, c->mayRoundToBytes);
    };
    return fields(x) == fields(y) && a.input(0) == b.input(0);
  }
  return isMap(a, ScalarOp::Mul) && isMap(b, ScalarOp::Mul) && a.input(0) == b.input(0);
}

/// One number may be added for the rounding that it causes, so no term moves past that.
bool isPlainSum(Value value) {
  const auto shifts = [](Value term) { return splatOf(term) && splatOf(term)->real() != 0; };
  return isMap(value, ScalarOp::Add) && std::ranges::none_of(value.node->inputs, shifts);
}

Value constantUnder(Value term) { return term.as<op::Constant>() ? term : constantUnder(towardConstant(term)); }

bool holdsSum(Value term) {
  if (term.as<op::Constant>()) return false;
  return term.as<op::Contract>() || term.as<op::Reduce>() || holdsSum(towardConstant(term));
}

/// Nothing unless it is finite throughout.
std::optional<Tensor> sumOfConstants(const Values& terms) {
  const auto tensors = mapped(terms, [](Value term) { return constantUnder(term).as<op::Constant>()->tensor; });
  Tensor total(DType::F32, tensors[0].shape());
  for (int64_t k = 0; k < total.count(); ++k) {
    double sum = 0;
    for (const Tensor& tensor : tensors) sum += tensor.get(k).real();
    if (!std::isfinite(static_cast<float>(sum))) return std::nullopt;
    elementsOf<float>(total)[k] = static_cast<float>(sum);
  }
  return total;
}

class Branches {
 public:
  explicit Branches(const Graph& graph) { noteReaders(graph.body); }

  std::optional<Value> operator()(Rewriter& rewriter, const Node& node) const {
    if (!node.as<op::Map>() || !isPlainSum(node.result()) || isPartialSum(node.result())) return std::nullopt;
    const std::vector<Values> kinds = termsByKind(node.result());
    if (std::ranges::none_of(kinds, [](const Values& terms) { return terms.size() > 1 && holdsSum(terms[0]); }))
      return std::nullopt;
    Values terms;
    for (const Values& alike : kinds) {
      const std::optional<Tensor> constant = alike.size() > 1 ? sumOfConstants(alike) : std::nullopt;
      if (alike.size() > 1 && !constant) return std::nullopt;
      terms.push_back(constant ? merged(rewriter, alike, *constant) : rewriter[alike[0]]);
    }
    Builder& builder = rewriter.builder();
    builder.setOrigin(node.origins);
    Value sum = terms[0];
    for (size_t k = 1; k < terms.size(); ++k) sum = builder.map(ScalarOp::Add, {sum, terms[k]});
    return sum;
  }

 private:
  static constexpr size_t kMostTerms = 64;

  void noteReaders(const Block& block) {
    const std::unordered_set<const Node*> own(block.nodes.begin(), block.nodes.end());
    for (const Node* node : block.nodes) {
      for (const Value input : node->inputs) {
        // A loop reads what lies outside it in each turn.
        const bool isOutside = !own.contains(input.node) && !input.as<op::Constant>();
        readers_[input].insert(readers_[input].end(), isOutside ? 2 : 1, node);
      }
      for (const Block* nested : node->blocks()) noteReaders(*nested);
    }
    for (const Value result : block.results) readers_[result].push_back(nullptr);
  }

  bool isReadOnce(Value value) const { return readers_.contains(value) && readers_.at(value).size() == 1; }
  bool isPartialSum(Value value) const {
    if (!isPlainSum(value) || !isReadOnce(value)) return false;
    const Node* reader = readers_.at(value)[0];
    return reader != nullptr && reader->as<op::Map>() && isPlainSum(reader->result());
  }

  /// Whether they differ only in a constant, and nothing else needs what follows from that.
  bool areAlike(Value a, Value b) const {
    constexpr int kMostSteps = 6;
    for (int steps = 0; steps < kMostSteps; ++steps, a = towardConstant(a), b = towardConstant(b)) {
      if (const auto *x = a.as<op::Constant>(), *y = b.as<op::Constant>(); x && y)
        return !x->isEncoded && !y->isEncoded && a.shape() == b.shape() && isReadOnce(a) && isReadOnce(b);
      if (!isSameLinearStep(a, b) || !isReadOnce(a) || !isReadOnce(b)) return false;
    }
    return false;
  }

  std::vector<Values> termsByKind(Value sum) const {
    std::vector<Values> kinds;
    Values waiting = {sum.input(1), sum.input(0)};
    while (!waiting.empty()) {
      const Value term = waiting.back();
      waiting.pop_back();
      if (isPartialSum(term) && kinds.size() + waiting.size() < kMostTerms) {
        waiting.insert(waiting.end(), {term.input(1), term.input(0)});
        continue;
      }
      const auto kind = std::ranges::find_if(kinds, [&](const Values& alike) { return areAlike(alike[0], term); });
      (kind != kinds.end() ? *kind : kinds.emplace_back()).push_back(term);
    }
    return kinds;
  }

  static Value merged(Rewriter& rewriter, const Values& alike, const Tensor& constant) {
    Builder& builder = rewriter.builder();
    const Node& step = *alike[0].node;
    if (step.as<op::Constant>()) return builder.constant(constant);
    Values inputs = {merged(rewriter, mapped(alike, towardConstant), constant)};
    if (isProduct(alike[0])) inputs.insert(inputs.begin(), rewriter[step.inputs[0]]);
    builder.setOrigin(originsOf(alike));
    if (const auto* view = step.as<op::View>()) return builder.view(inputs[0], step.types[0].shape, *view);
    return builder.add(step.operation, inputs, step.types[0]);
  }

  /// Null stands for a block's result.
  std::unordered_map<Value, std::vector<const Node*>> readers_;
};

}  // namespace

Graph mergeParallelBranches(const Graph& graph) { return Rewriter::apply(graph, Branches(graph)); }

}  // namespace ingot
