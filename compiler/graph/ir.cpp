#include "compiler/graph/ir.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

bool mentionsSymbols(Expr a) {
  return std::ranges::any_of(a.variables(), [](const Atom* variable) { return variable->kind == AtomKind::Symbol; });
}

}  // namespace

std::vector<const Block*> Node::blocks() const {
  if (const auto* branch = as<op::If>()) return {&branch->then, &branch->otherwise};
  if (const auto* loop = as<op::Loop>()) return {&loop->body};
  return {};
}

bool Node::hasEffects() const {
  return as<op::If>() || as<op::Loop>() || as<op::Call>() || as<op::BindSize>() || as<op::Check>();
}

Shape domainOf(const Node& contraction) {
  return concatenated(contraction.types[0].shape, contraction.as<op::Contract>()->summed);
}

std::optional<DType> sumTypeOf(DType lhs, DType rhs) {
  if (lhs == rhs) return lhs;
  const bool bytes = std::min(lhs, rhs) == DType::U8 && std::max(lhs, rhs) == DType::I8;
  return bytes ? std::optional(DType::I32) : std::nullopt;
}

Value viewedValue(Value value) {
  while (value.as<op::View>()) value = value.input(0);
  return value;
}

bool isConstant(Value value) {
  const auto* view = value.as<op::View>();
  if (view == nullptr) return value.as<op::Constant>() != nullptr;
  return isStatic(value.shape()) && !mentionsSymbols(view->mask) &&
         std::ranges::none_of(view->index, mentionsSymbols) && isConstant(value.input(0));
}

std::optional<Scalar> splatOf(Value value) {
  if (const auto* view = value.as<op::View>()) return view->mask == 1 ? splatOf(value.input(0)) : std::nullopt;
  const auto* constant = value.as<op::Constant>();
  if (constant == nullptr || constant->tensor.count() != 1) return std::nullopt;
  return constant->tensor.get(0);
}

}  // namespace ingot
