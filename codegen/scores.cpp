#include "codegen/scores.hpp"

#include "codegen/elements.hpp"
#include "codegen/ir/math.hpp"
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

}  // namespace ingot::kernel
