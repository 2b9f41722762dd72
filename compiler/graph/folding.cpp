#include "compiler/graph/folding.hpp"

#include "compiler/graph/evaluator.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool hasAtMost(const Shape& shape, int64_t elements) {
  return isStatic(shape) && typicalCount(shape) <= static_cast<double>(elements);
}

/// Sentinels such as INT64_MAX may be moved around, but arithmetic on them would overflow.
bool isSentinel(Expr a) { return !Interval{-kMaxSizeValue, kMaxSizeValue}.contains(a.constantTerm()); }

std::optional<Expr> applyToSizes(ScalarOp function, const Exprs& operands, DType type) {
  const Expr a = operands.front();
  const Expr b = operands.back();
  if (std::ranges::any_of(operands, isSentinel)) {
    if (function == ScalarOp::Select && a.isConstant()) return select(a, operands[1], b);
    return std::nullopt;
  }
  const bool logical = type == DType::Bool;
  const bool divisible = b.bounds().lo >= 0;
  const auto quotient = [&] { return exactQuotient(a, b).value_or(select(equal(b, 0), 0, truncDiv(a, b))); };
  switch (function) {
    case ScalarOp::Add: return a + b;
    case ScalarOp::Sub: return a - b;
    case ScalarOp::Mul: return a * b;
    case ScalarOp::Div: return divisible ? std::optional(quotient()) : std::nullopt;
    case ScalarOp::Rem: return b.bounds().lo > 0 ? std::optional(a - b * quotient()) : std::nullopt;
    case ScalarOp::Min: return min(a, b);
    case ScalarOp::Max: return max(a, b);
    case ScalarOp::And: return logical ? std::optional(both(a, b)) : std::nullopt;
    case ScalarOp::Or: return logical ? std::optional(either(a, b)) : std::nullopt;
    case ScalarOp::Xor: return logical ? std::optional(notEqual(a, b)) : std::nullopt;
    case ScalarOp::Less: return less(a, b);
    case ScalarOp::LessEqual: return lessEqual(a, b);
    case ScalarOp::Equal: return equal(a, b);
    case ScalarOp::Neg: return -a;
    case ScalarOp::Abs: return max(a, -a);
    case ScalarOp::Cast: return logical ? notEqual(a, 0) : a;
    case ScalarOp::Select: return select(a, operands[1], b);
    default: return std::nullopt;
  }
}

std::optional<Expr> elementOf(const Node& node, const Index& index);

/// An element of an input. Inputs are folded already, so only views need looking through.
std::optional<Expr> inputElement(Value input, const Index& index) {
  if (!input.as<op::Constant>() && !input.as<op::Iota>() && !input.as<op::View>() && !input.as<op::Concat>()) {
    return std::nullopt;
  }
  return elementOf(*input.node, index);
}

std::optional<Expr> mappedElement(const Node& node, const Index& index) {
  Exprs operands;
  for (const Value input : node.inputs) {
    const auto operand = inputElement(input, index);
    if (!operand) return std::nullopt;
    operands.push_back(*operand);
  }
  const DType type = node.types[0].dtype;
  const auto result = applyToSizes(node.as<op::Map>()->function, operands, type);
  return result && result->bounds().within(rangeOf(type)) ? result : std::nullopt;
}

std::optional<Expr> concatenatedElement(const Node& node, Index index) {
  const size_t axis = node.as<op::Concat>()->axis;
  for (const Value part : node.inputs) {
    const Expr inside = less(index[axis], part.shape()[axis]);
    if (inside != 0) return inside == 1 ? inputElement(part, index) : std::nullopt;
    index[axis] = index[axis] - part.shape()[axis];
  }
  return std::nullopt;
}

std::optional<Expr> gatheredElement(const Node& node, const Index& index) {
  const op::Addressing& addressing = node.as<op::Gather>()->addressing;
  Index source = substituteIndices(addressing.index, index);
  for (size_t k = 0; k < addressing.indirectAxes.size(); ++k) {
    const Expr extent = node.inputs[0].shape()[addressing.indirectAxes[k]];
    const auto coordinate = inputElement(node.inputs[k + 1], index);
    if (!coordinate || isSentinel(*coordinate)) return std::nullopt;
    const Expr wrapped = select(less(*coordinate, 0), *coordinate + extent, *coordinate);
    if (!provably(inRange(wrapped, extent))) return std::nullopt;
    source[addressing.indirectAxes[k]] = wrapped;
  }
  return inputElement(node.inputs[0], source);
}

std::optional<Expr> reducedElement(const Node& node, const Index& index) {
  const op::Reduce& reduce = *node.as<op::Reduce>();
  const Shape row = picked(node.inputs[0].shape(), reduce.axes);
  if (!hasAtMost(row, kMaxSizeElements)) return std::nullopt;
  std::optional<Expr> result;
  for (int64_t position = 0; position < product(row).value(); ++position) {
    const auto element = inputElement(node.inputs[0], placed(index, reduce.axes, unflatten(position, row)));
    if (!element) return std::nullopt;
    result = result ? applyToSizes(reduce.combine, {*result, *element}, node.types[0].dtype) : element;
    if (!result || !result->bounds().within(rangeOf(node.types[0].dtype))) return std::nullopt;
  }
  return result;
}

std::optional<Expr> elementOf(const Node& node, const Index& index) {
  if (node.types.size() != 1 || isFloat(node.types[0].dtype) || node.types[0].dtype == DType::U64) return std::nullopt;
  if (const auto* constant = node.as<op::Constant>()) {
    const Expr position = flatten(index, node.types[0].shape);
    if (!position.isConstant() || !provably(inRange(position, constant->tensor.count()))) return std::nullopt;
    return constant->tensor.get(position.value()).integer();
  }
  if (const auto* iota = node.as<op::Iota>()) return substituteIndices(iota->element, index);
  if (const auto* view = node.as<op::View>()) {
    const Expr mask = substituteIndices(view->mask, index);
    if (mask == 0) return view->fill.integer();
    return mask == 1 ? inputElement(node.inputs[0], substituteIndices(view->index, index)) : std::nullopt;
  }
  if (node.as<op::Map>()) return mappedElement(node, index);
  if (node.as<op::Concat>()) return concatenatedElement(node, index);
  if (node.as<op::Gather>()) return gatheredElement(node, index);
  if (node.as<op::Reduce>()) return reducedElement(node, index);
  return std::nullopt;
}

bool isSplat(Value value, double number) {
  const auto scalar = splatOf(value);
  return scalar && scalar->real() == number;
}

std::optional<Value> forwardedOperand(ScalarOp function, const Values& x, DType type) {
  const auto without = [&](double neutral, bool commutes) -> std::optional<Value> {
    if (isSplat(x[1], neutral)) return x[0];
    return commutes && isSplat(x[0], neutral) ? std::optional(x[1]) : std::nullopt;
  };
  switch (function) {
    case ScalarOp::Mul: return without(1, true);
    case ScalarOp::Div:
    case ScalarOp::Pow: return without(1, false);
    case ScalarOp::And: return type == DType::Bool ? without(1, true) : std::nullopt;
    // Adding 0.0 turns -0.0 into 0.0.
    case ScalarOp::Add: return isFloat(type) ? std::nullopt : without(0, true);
    case ScalarOp::Or: return without(0, true);
    case ScalarOp::Cast: return x[0].dtype() == type ? std::optional(x[0]) : std::nullopt;
    case ScalarOp::Select: return splatOf(x[0]) ? std::optional(isSplat(x[0], 1) ? x[1] : x[2]) : std::nullopt;
    default: return std::nullopt;
  }
}

/// Kernels do that as they read them, from a quarter of the bytes or less.
bool widensQuantizedWeights(const Node& node) {
  constexpr int64_t kMostWidenedElements = 4096;
  const auto* map = node.as<op::Map>();
  if (map == nullptr || hasAtMost(node.types[0].shape, kMostWidenedElements)) return false;
  const DType from = node.inputs[0].dtype();
  return isNarrow(from) || (map->function == ScalarOp::Cast && (from == DType::U8 || from == DType::I8));
}

}  // namespace

std::optional<Tensor> constantOf(Value value) {
  if (const auto* constant = value.as<op::Constant>()) return constant->tensor;
  if (!isConstant(value)) return std::nullopt;
  const int64_t stored = viewedValue(value).as<op::Constant>()->tensor.count();
  if (!hasAtMost(value.shape(), std::max(stored, kMaxFoldedElements))) return std::nullopt;
  return evaluateConstant(*value.node);
}

std::optional<Tensor> foldConstant(const Node& node) {
  if (node.hasEffects() || node.as<op::View>() || node.as<op::Attention>()) return std::nullopt;
  if (!hasAtMost(node.as<op::Contract>() ? domainOf(node) : node.types[0].shape, kMaxFoldedElements)) {
    return std::nullopt;
  }
  // An iota costs less to compute than to load, so only a short one is worth turning into a constant.
  if (const auto* iota = node.as<op::Iota>()) {
    const auto isIndex = [](const Atom* variable) { return variable->kind == AtomKind::Index; };
    constexpr int64_t kLongestFoldedIota = 4096;
    if (!std::ranges::all_of(iota->element.variables(), isIndex)) return std::nullopt;
    if (!hasAtMost(node.types[0].shape, kLongestFoldedIota)) return std::nullopt;
  }
  if (widensQuantizedWeights(node)) return std::nullopt;
  const auto small = [](Value input) {
    return isConstant(input) && hasAtMost(input.shape(), kMaxFoldedElements) &&
           !viewedValue(input).as<op::Constant>()->isEncoded;
  };
  if (!std::ranges::all_of(node.inputs, small)) return std::nullopt;
  return evaluateConstant(node);
}

std::optional<Exprs> foldSizes(const Node& node) {
  if (node.types.size() != 1 || isFloat(node.types[0].dtype)) return std::nullopt;
  const Shape& shape = node.types[0].shape;
  if (!hasAtMost(shape, kMaxSizeElements)) return std::nullopt;
  Exprs elements;
  for (int64_t position = 0; position < product(shape).value(); ++position) {
    const auto element = elementOf(node, unflatten(position, shape));
    if (!element) return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

std::optional<Value> forwardedInput(const Node& node) {
  if (const auto* map = node.as<op::Map>()) return forwardedOperand(map->function, node.inputs, node.types[0].dtype);
  if (node.inputs.size() != 1 || node.hasEffects() || node.inputs[0].type() != node.types[0]) return std::nullopt;
  const auto* view = node.as<op::View>();
  const bool identity = view != nullptr && view->mask == 1 && view->index == anyIndex(node.types[0].shape);
  return identity || node.as<op::Concat>() || node.as<op::Reduce>() ? std::optional(node.inputs[0]) : std::nullopt;
}

}  // namespace ingot
