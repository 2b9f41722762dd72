#include "compiler/graph/queries.hpp"

#include <cmath>
#include <ranges>

#include "compiler/support/sequences.hpp"

namespace ingot {

void forEachNode(const Block& block, const std::function<void(const Node&)>& visit) {
  for (const Node* node : block.nodes) {
    for (const Block* nested : node->blocks()) forEachNode(*nested, visit);
    visit(*node);
  }
}

void forEachExpr(Operation& operation, const std::function<void(Expr&)>& visit) {
  const auto all = [&](Exprs& list) { std::ranges::for_each(list, visit); };
  const auto ifAny = [&](std::optional<Expr>& a) {
    if (a) visit(*a);
  };
  std::visit(Overloaded{[&](op::Iota& iota) { visit(iota.element); },
                        [&](op::View& view) {
                          all(view.index);
                          visit(view.mask);
                          if (view.inverse) all(*view.inverse);
                        },
                        [&](op::Concat& concat) { ifAny(concat.firstLength); },
                        [&](op::Attention& attention) { ifAny(attention.keyCount); },
                        [&](op::Gather& gather) { all(gather.addressing.index); },
                        [&](op::Scatter& scatter) { all(scatter.addressing.index); },
                        [&](op::Contract& contract) { all(contract.summed); },
                        [&](op::If& branch) { visit(branch.condition); },
                        [&](op::Loop& loop) {
                          visit(loop.enter);
                          visit(loop.repeat);
                        },
                        [&](op::Call& call) {
                          for (auto& [name, size] : call.sizes) visit(size);
                        },
                        [&](op::Check& check) { visit(check.condition); }, [](auto&) {}},
             operation);
}

std::pair<Value, Index> unviewed(Value value, const Index& index) {
  const auto* view = value.as<op::View>();
  if (view == nullptr || view->mask != 1) return {value, index};
  return {value.input(0), substituteIndices(view->index, index)};
}

bool viewsConstant(Value value) { return viewedValue(value).as<op::Constant>() != nullptr; }

std::vector<std::string> originsOf(const Values& values) {
  std::vector<std::string> origins;
  for (const Value value : values) {
    for (const std::string& origin : value.node->origins) addUnique(origins, origin);
  }
  return origins;
}

bool isWidening(Value value) {
  const auto* map = value.as<op::Map>();
  return map != nullptr && map->function == ScalarOp::Cast && value.dtype() == DType::F32 &&
         isStorageOnly(value.input(0).dtype());
}

bool followsFromConstants(Value value) {
  if (const auto* view = value.as<op::View>()) {
    const auto isFixed = [](Expr at) {
      return std::ranges::all_of(at.variables(), [](const Atom* x) { return x->kind == AtomKind::Index; });
    };
    if (view->mask != 1 || !std::ranges::all_of(view->index, isFixed)) return false;
  } else if (!value.as<op::Map>()) {
    return value.as<op::Constant>() != nullptr;
  }
  return std::ranges::all_of(value.node->inputs, followsFromConstants);
}

std::optional<double> positiveFactorOf(ScalarOp function, Value operand) {
  // Far enough inside float32's range that a few of them together are too.
  constexpr double kLargest = 1 << 16;
  const std::optional<Scalar> number = splatOf(operand);
  if (!number || (function != ScalarOp::Mul && function != ScalarOp::Div)) return std::nullopt;
  const double factor = function == ScalarOp::Mul ? number->real() : 1 / number->real();
  return factor >= 1 / kLargest && factor <= kLargest ? std::optional(factor) : std::nullopt;
}

Axes columnAxesOf(const Node& contraction) {
  const op::Contract& contract = *contraction.as<op::Contract>();
  return filtered(counting(contraction.types[0].shape.size()),
                  [&](size_t axis) { return contains(contract.rhsAxes, axis) && !contains(contract.lhsAxes, axis); });
}

std::optional<Scaling> scalingOf(Value value) {
  const auto* rounding = isWidening(value) ? value.input(0).as<op::Map>() : nullptr;
  if (rounding != nullptr && rounding->function == ScalarOp::Cast) value = value.input(0).input(0);
  const auto* map = value.as<op::Map>();
  if (map == nullptr || value.dtype() != DType::F32 || value.node->inputs.size() != 2) return std::nullopt;
  const size_t position = map->function == ScalarOp::Mul && splatOf(value.input(0)) ? 1 : 0;
  const std::optional<double> factor = positiveFactorOf(map->function, value.input(1 - position));
  return factor ? std::optional(Scaling{value.input(position), *factor}) : std::nullopt;
}

bool isKnownToBeFinite(Value value) {
  const Value source = viewedValue(value);
  if (isWidening(source)) return isKnownToBeFinite(source.input(0));
  const auto* constant = source.as<op::Constant>();
  return constant != nullptr &&
         std::ranges::all_of(std::views::iota(int64_t{0}, constant->tensor.count()),
                             [&](int64_t k) { return std::isfinite(constant->tensor.get(k).real()); });
}

bool variesWithQueryAndKey(const Index& index, const Shape& scores) {
  const Index axes = anyIndex(scores);
  return std::all_of(axes.end() - 2, axes.end(), [&](Expr axis) {
    return !axis.isConstant() && std::ranges::any_of(index, [&](Expr at) { return at.mentions(axis); });
  });
}

}  // namespace ingot
