#include "codegen/weights.hpp"

#include <bit>
#include <cmath>

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

/// The whole sum, or a power of two.
int64_t blockOf(const Index& index, const Shape& shape) {
  const auto isSharedBy = [&](int64_t steps) {
    const Expr within = Expr::index(3, steps);
    const Index at = anyIndex({shape[0], ceilDiv(shape[1], steps), shape[2]});
    return std::ranges::none_of(substituteIndices(index, Index{at[0], at[1] * steps + within, at[2]}),
                                [&](Expr coordinate) { return coordinate.mentions(within); });
  };
  int64_t block = shape[1].value();
  while (block > 1 && !isSharedBy(block)) block = static_cast<int64_t>(std::bit_floor<uint64_t>(block - 1));
  return block;
}

void addParts(Weights& weights, Value value, const Index& index, std::optional<Value> widening) {
  if (splatOf(value)) return;
  if (const auto* view = value.as<op::View>())
    return addParts(weights, value.input(0), substituteIndices(view->index, index), widening);
  if (const auto* gather = value.as<op::Gather>()) {
    const auto& [direct, indirect] = gather->addressing;
    const Expr matrix = Expr::index(0, weights.shape[0]);
    return addParts(weights, value.input(0), placed(substituteIndices(direct, index), indirect, {matrix}), widening);
  }
  if (value.as<op::Constant>()) {
    weights.codeBits = std::min(weights.codeBits, static_cast<int64_t>(bitWidth(value.dtype())));
    return weights.parts.push_back({value, index, blockOf(index, weights.shape), widening});
  }
  for (const Value input : value.node->inputs)
    addParts(weights, input, index, isWidening(value) ? std::optional(value) : std::nullopt);
}

/// Whether it is this constant, in whatever arrangement and type.
bool onlyConverts(Value value, Value constant) {
  const auto keepsCode = [&] {
    const Scalar ones{DType::U8, (1U << bitWidth(constant.dtype())) - 1};
    return isMap(value, ScalarOp::And) && splatOf(value.input(1)) == ones;
  };
  while (value.as<op::View>() || value.as<op::Gather>() || isMap(value, ScalarOp::Cast) || keepsCode() ||
         (isMap(value, ScalarOp::Reinterpret) && value.dtype() == DType::U8))
    value = value.input(0);
  return value == constant;
}

}  // namespace

Value arrangedValue(Value weights) {
  while (weights.as<op::View>() || weights.as<op::Gather>()) weights = weights.input(0);
  return weights;
}

Weights Weights::of(const FusedGraph& fused, Value operand, const Shape& shape, const Index& index) {
  const Value arranged = arrangedValue(operand);
  const Value widened = arrangedValue(isWidening(arranged) ? arranged.input(0) : arranged);
  Weights weights{.operand = operand,
                  .shape = shape,
                  .isPlain = widened.as<op::Constant>() != nullptr,
                  .isEncoded = ingot::isEncoded(operand),
                  .exactHalf = fused.exactHalves.typeOf({arranged})};
  addParts(weights, operand, index, std::nullopt);
  return weights;
}

std::optional<Weights::Decoding> Weights::decoding() const {
  if (parts.empty() || parts.size() > 3) return std::nullopt;
  const DType type = parts[0].constant.dtype();
  if (!contains(std::array{DType::U2, DType::U4, DType::U8}, type)) return std::nullopt;
  Decoding decoding{parts[0]};
  Value value = arrangedValue(operand);
  const auto peel = [&](ScalarOp function, const Part& part) {
    if (!isMap(value, function) || !onlyConverts(value.input(1), part.constant)) return false;
    value = arrangedValue(value.input(0));
    return true;
  };
  const bool hasZeros = parts.size() == 3 && parts[1].constant.dtype() == type;
  if (parts.size() > 2 && !hasZeros && !peel(ScalarOp::Add, decoding.offsets.emplace(parts[2]))) return std::nullopt;
  if (parts.size() > 1 && !peel(ScalarOp::Mul, decoding.scales.emplace(parts[hasZeros ? 2 : 1]))) return std::nullopt;
  // A model's own codes lose their zero point as integers.
  if (isMap(value, ScalarOp::Cast) && value.input(0).dtype() == DType::I32) value = arrangedValue(value.input(0));
  if (hasZeros && !peel(ScalarOp::Sub, decoding.zeros.emplace(parts[1]))) return std::nullopt;
  if (!hasZeros && isMap(value, ScalarOp::Sub) && splatOf(value.input(1))) {
    decoding.zero = splatOf(value.input(1))->real();
    value = value.input(0);
  }
  const bool isCode = decoding.zero == std::clamp<double>(std::round(decoding.zero), 0, (1 << bitWidth(type)) - 1);
  return isCode && onlyConverts(value, parts[0].constant) ? std::optional(decoding) : std::nullopt;
}

}  // namespace ingot::kernel
