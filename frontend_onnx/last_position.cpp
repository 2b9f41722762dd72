// A decoder's last product costs as much as several layers, and choosing a token needs only one row of it.
#include "frontend_onnx/last_position.hpp"

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

/// Computes some elements of a value, by moving their selection up through maps and views, and into a product's rows.
class Selection {
 public:
  Selection(Builder& builder, Shape shape) : builder_(builder), shape_(std::move(shape)) {}

  /// `index` gives the value's element for each position of the selection.
  Value of(Value value, const Index& index) {
    for (const auto& [whole, at, selected] : made_) {
      if (whole == value && at == index) return selected;
    }
    const std::optional<Value> moved = movedUp(value, index);
    return std::get<2>(
        made_.emplace_back(value, index, moved ? *moved : builder_.view(value, shape_, {.index = index})));
  }

 private:
  std::optional<Value> movedUp(Value value, const Index& index) {
    // A bias and a cap take far fewer.
    constexpr size_t kMostSteps = 64;
    if (++steps_ > kMostSteps) return std::nullopt;
    const Node& node = *value.node;
    if (const auto* view = node.as<op::View>(); view != nullptr && view->mask == 1)
      return of(node.inputs[0], substituteIndices(view->index, index));
    if (node.as<op::Contract>()) return productOfRows(node, index);
    if (!node.as<op::Map>()) return std::nullopt;
    const Values inputs = mapped(node.inputs, [&](Value input) { return of(input, index); });
    builder_.setOrigin(node.origins);
    return builder_.add(node.operation, inputs, {value.dtype(), shape_});
  }

  /// Nothing unless all of the right operand takes part.
  std::optional<Value> productOfRows(const Node& node, const Index& index) {
    const op::Contract& contract = *node.as<op::Contract>();
    const Shape domain = concatenated(shape_, contract.summed);
    const Index anywhere = anyIndex(domain);
    const Index point = concatenated(index, picked(anywhere, counting(shape_.size(), domain.size())));
    const Axes rhsAxes = mapped(picked(point, contract.rhsAxes), [&](Expr at) { return positionOf(anywhere, at); });
    if (contains(rhsAxes, domain.size()) || picked(domain, rhsAxes) != node.inputs[1].shape()) return std::nullopt;

    const Index lhsIndex = picked(point, contract.lhsAxes);
    const Axes lhsAxes = filtered(counting(domain.size()), [&](size_t axis) {
      return domain[axis] != 1 && std::ranges::any_of(lhsIndex, [&](Expr at) { return at.mentions(anywhere[axis]); });
    });
    const Shape rows = picked(domain, lhsAxes);
    builder_.setOrigin(node.origins);
    const Value lhs =
        builder_.view(node.inputs[0], rows,
                      {.index = substituteIndices(lhsIndex, placed(Index(domain.size()), lhsAxes, anyIndex(rows)))});
    op::Contract selected = contract;
    selected.lhsAxes = lhsAxes;
    selected.rhsAxes = rhsAxes;
    return builder_.add(selected, {lhs, node.inputs[1]}, {node.types[0].dtype, shape_});
  }

  Builder& builder_;
  Shape shape_;
  std::vector<std::tuple<Value, Index, Value>> made_;
  size_t steps_ = 0;
};

}  // namespace

Value lastPositionOf(Builder& builder, Value logits) {
  if (logits.rank() != 3) {
    throw UserError(text("--last-logits: the logits are ", logits.type(), ", and not [batch, sequence, vocabulary]"),
                    "drop the flag");
  }
  const Expr length = logits.shape()[1];
  builder.setOrigin({});
  builder.require(lessEqual(1, length), "--last-logits needs at least one new token");
  const Shape shape = placed(logits.shape(), {1}, {1});
  return Selection(builder, shape).of(logits, placed(anyIndex(shape), {1}, {length - 1}));
}

}  // namespace ingot::frontend
