#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/graph/softmax.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// A 16-bit model rounds after each node. Attention keeps its scores in float32 instead.
Value unrounded(Value value) {
  const bool isRounded =
      isWidening(value) && isMap(value.input(0), ScalarOp::Cast) && value.input(0).input(0).dtype() == DType::F32;
  return isRounded ? value.input(0).input(0) : value;
}

/// The x of `isnan(x) ? 0 : x`, whose condition is `x == x` under any number of negations.
std::optional<Value> valueWithNanZeroed(Value value) {
  if (!isMap(value, ScalarOp::Select)) return std::nullopt;
  const auto hasBits = [](Value operand, uint64_t bits) { return splatOf(operand) == Scalar{operand.dtype(), bits}; };
  Value condition = value.input(0);
  size_t kept = 1;
  while ((isMap(condition, ScalarOp::Xor) && hasBits(condition.input(1), 1)) ||
         (isMap(condition, ScalarOp::Equal) && hasBits(condition.input(1), 0) &&
          condition.input(0).dtype() == DType::Bool)) {
    condition = condition.input(0);
    kept = 3 - kept;
  }
  const Value x = value.input(kept);
  const bool testsNan = isMap(condition, ScalarOp::Equal) && condition.node->inputs == Values{x, x};
  return testsNan && hasBits(value.input(3 - kept), 0) ? std::optional(x) : std::nullopt;
}

/// The x of `peak == -infinity ? 0 : x`, where x is a softmax and peak the greatest score of its row.
std::optional<Value> softmaxWithHiddenRowsZeroed(Value value) {
  if (!isMap(value, ScalarOp::Select) || splatOf(value.input(1)) != Scalar{value.dtype()}) return std::nullopt;
  const std::optional<Value> logits = softmaxInput(value.input(2));
  const Value test = value.input(0);
  const bool testsPeak = logits && isMap(test, ScalarOp::Equal) &&
                         isRowReduction(test.input(0), ScalarOp::Max, *logits) &&
                         splatOf(test.input(1)) == Scalar::lowest(value.dtype());
  return testsPeak ? std::optional(value.input(2)) : std::nullopt;
}

/// The weights without what keeps them from being NaN, and the rows in which that does so.
std::pair<Value, op::Attention::ZeroedRows> unguarded(Value weights) {
  using enum op::Attention::ZeroedRows;
  if (const auto inner = valueWithNanZeroed(weights)) return {*inner, All};
  if (const auto inner = softmaxWithHiddenRowsZeroed(weights)) return {*inner, Hidden};
  return {weights, None};
}

/// A product of queries and keys, and the maps between it and the softmax.
struct Scores {
  const Node* product = nullptr;
  std::vector<op::Attention::Step> steps;
  Values operands;
  std::vector<std::string> origins;
};

std::optional<Scores> traceScores(Value value, int stepsLeft) {
  value = unrounded(value);
  if (value.dtype() != DType::F32) return std::nullopt;
  if (value.as<op::Contract>()) return Scores{.product = value.node, .origins = value.node->origins};
  const auto* map = value.as<op::Map>();
  if (map == nullptr || stepsLeft == 0) return std::nullopt;
  const Values& inputs = value.node->inputs;
  for (size_t position = 0; position < inputs.size(); ++position) {
    auto scores = traceScores(inputs[position], stepsLeft - 1);
    if (!scores) continue;
    scores->steps.push_back({map->function, position});
    scores->operands = concatenated(scores->operands, picked(inputs, otherAxes(inputs.size(), {position})));
    scores->origins = concatenated(scores->origins, value.node->origins);
    return scores;
  }
  return std::nullopt;
}

/// Whether it is [..., m, k] times [..., k, n], where either operand may lack leading axes.
bool isMatmul(const Node& node) {
  const auto* contract = node.as<op::Contract>();
  const size_t rank = node.types.empty() ? 0 : node.types[0].shape.size();
  return contract != nullptr && rank >= 2 && contract->summed.size() == 1 && !contains(contract->lhsAxes, rank - 1) &&
         !contains(contract->rhsAxes, rank - 2);
}

/// An operand of a matmul with all the leading axes, followed by the two named axes of the domain.
Value matrices(Rewriter& rewriter, const Node& matmul, size_t operand, size_t rowAxis, size_t columnAxis) {
  const op::Contract& contract = *matmul.as<op::Contract>();
  const Shape domain = domainOf(matmul);
  const Axes axes = concatenated(counting(domain.size() - 3), {rowAxis, columnAxis});
  const Shape shape = picked(domain, axes);
  const Index position = placed(Index(domain.size()), axes, anyIndex(shape));
  return rewriter.builder().view(rewriter[matmul.inputs[operand]], shape,
                                 {.index = picked(position, operand == 0 ? contract.lhsAxes : contract.rhsAxes)});
}

std::optional<Value> asAttention(Rewriter& rewriter, const Node& node) {
  constexpr int kMostSteps = 8;
  if (!isMatmul(node)) return std::nullopt;
  const Shape domain = domainOf(node);
  const size_t rank = domain.size() - 1;
  const Axes scoreAxes = otherAxes(domain.size(), {rank - 1});
  const auto [weights, index] = unviewed(node.inputs[0], picked(anyIndex(domain), node.as<op::Contract>()->lhsAxes));
  if (weights.shape() != picked(domain, scoreAxes) || index != picked(anyIndex(domain), scoreAxes)) return std::nullopt;

  const auto [softmax, zeroedRows] = unguarded(weights);
  const std::optional<Value> logits = softmaxInput(unrounded(softmax));
  const std::optional<Scores> scores = logits ? traceScores(*logits, kMostSteps) : std::nullopt;
  if (!scores || !isMatmul(*scores->product)) return std::nullopt;

  rewriter.builder().setOrigin(concatenated(concatenated(scores->origins, weights.node->origins), node.origins));
  Values inputs = {matrices(rewriter, *scores->product, 0, rank - 2, rank),
                   matrices(rewriter, *scores->product, 1, rank - 1, rank),
                   matrices(rewriter, node, 1, rank, rank - 1)};
  for (const Value operand : scores->operands) inputs.push_back(rewriter[operand]);
  return rewriter.builder().add(op::Attention{scores->steps, zeroedRows}, inputs, node.types[0]);
}

}  // namespace

Graph recogniseAttention(const Graph& graph) { return Rewriter::apply(graph, asAttention); }

}  // namespace ingot
