#include "codegen/scores.hpp"

#include "codegen/elements.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {

Val adjustScore(Context& context, Val score, const Index& index, Expr mask) {
  const Node& node = *context.group().anchors[0].node;
  auto operand = node.inputs.begin() + 3;
  for (const auto& [function, position] : node.as<op::Attention>()->steps) {
    const Vals operands = mapped(counting(arityOf(function)), [&](size_t k) {
      return k == position ? score : Elements(context, {}).at(*operand++, index, mask);
    });
    score = apply(function, operands, DType::F32);
  }
  return score;
}

bool mayHideKeys(const Context& context) {
  using enum ScalarOp;
  const Node& node = *context.group().anchors[0].node;
  const auto isMonotone = [](const op::Attention::Step& step) {
    return contains(std::array{Add, Mul, Select, Tanh}, step.function) ||
           (step.position == 0 && (step.function == Sub || step.function == Div));
  };
  const auto variesBothWays = [](Value operand) {
    const auto* view = operand.as<op::View>();
    return variesWithQueryAndKey(view != nullptr ? view->index : anyIndex(operand.shape()), operand.shape());
  };
  return std::ranges::all_of(node.as<op::Attention>()->steps, isMonotone) &&
         std::any_of(node.inputs.begin() + 3, node.inputs.end(), variesBothWays);
}

Val isVisible(Context& context, const Index& index, Expr mask) {
  constexpr double kHidden = -1e30;
  const Val score = adjustScore(context, context.writer().constant({DType::F32, 0}), index, mask);
  return context.indexer().boolean(mask) & !(score < kHidden);
}

Val normalised(Context& context, Val sums, Val total) {
  const Node& node = *context.group().anchors[0].node;
  const Expr keys = node.inputs[1].shape()[node.inputs[1].rank() - 2];
  const Val zero = total.like(0);
  const Val defined =
      node.as<op::Attention>()->zeroUndefinedRows ? zero < total : context.indexer().boolean(less(0, keys));
  return select(defined, sums * (total.like(1) / total), zero);
}

}  // namespace ingot::kernel
