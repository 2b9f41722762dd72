#include "compiler/graph/selector.hpp"

#include "compiler/graph/queries.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

class Search {
 public:
  Search(const Node& contraction, size_t input) : node_(contraction), input_(input), at_(anyIndex(domainOf(node_))) {}

  std::optional<Selector> run() && {
    const op::Contract& contract = *node_.as<op::Contract>();
    const Axes& own = input_ == 0 ? contract.lhsAxes : contract.rhsAxes;
    const Axes& others = input_ == 0 ? contract.rhsAxes : contract.lhsAxes;
    if (!walk(node_.inputs[input_], picked(at_, own)) || selector_.gathers.empty()) return std::nullopt;

    const size_t rank = node_.types[0].shape.size();
    selector_.axes = axesIn(coordinate_.second);
    const Axes inMatrix = axesIn(positions_);
    const auto isInBatch = [&](size_t axis) {
      return contains(selector_.axes, axis) || (axis < rank && contains(others, axis));
    };
    const auto isFixed = [](Expr position) {
      return std::ranges::all_of(position.variables(), [](const Atom* x) { return x->kind == AtomKind::Index; });
    };
    const bool separates = std::ranges::all_of(selector_.axes, [&](size_t axis) { return axis < rank; }) &&
                           std::ranges::none_of(inMatrix, isInBatch) && std::ranges::all_of(positions_, isFixed);
    // Rows that are looked up one by one are activations, however many of them a product takes.
    const bool isMatrix = std::ranges::any_of(inMatrix, [&](size_t axis) { return axis < rank; });
    return separates && isMatrix ? std::optional(selector_) : std::nullopt;
  }

 private:
  Axes axesIn(const Index& index) const {
    return filtered(counting(at_.size()), [&](size_t axis) {
      return !at_[axis].isConstant() && std::ranges::any_of(index, [&](Expr a) { return a.mentions(at_[axis]); });
    });
  }

  bool walk(Value value, const Index& index) {
    // More than any decoding takes. Without a limit, each product of a deep model would walk all that comes before it.
    constexpr int kMostSteps = 64;
    if (splatOf(value)) return true;
    if (++steps_ > kMostSteps) return false;
    if (const auto* view = value.as<op::View>())
      return view->mask == 1 && walk(value.input(0), substituteIndices(view->index, index));
    if (value.as<op::Map>())
      return std::ranges::all_of(value.node->inputs, [&](Value input) { return walk(input, index); });
    if (value.as<op::Gather>()) return takes(*value.node, index);
    positions_ = concatenated(positions_, index);
    return value.as<op::Constant>() != nullptr;
  }

  bool takes(const Node& gather, const Index& index) {
    const auto& [direct, indirect] = gather.as<op::Gather>()->addressing;
    if (indirect.size() != 1 || !followsFromConstants(gather.inputs[0])) return false;
    std::pair coordinate(gather.inputs[1], index);
    for (auto& [value, place] = coordinate; value.as<op::View>() && value.as<op::View>()->mask == 1;) {
      place = substituteIndices(value.as<op::View>()->index, place);
      value = value.input(0);
    }
    const Expr matrices = gather.inputs[0].shape()[indirect[0]];
    if (selector_.gathers.empty()) {
      selector_ = {.index = index, .matrices = matrices};
      coordinate_ = coordinate;
    }
    selector_.gathers.push_back(&gather);
    positions_ = concatenated(positions_, substituteIndices(picked(direct, otherAxes(direct.size(), indirect)), index));
    return coordinate == coordinate_ && matrices == selector_.matrices && matrices.isConstant() && matrices != 0;
  }

  const Node& node_;
  size_t input_;
  Index at_;
  Selector selector_;
  /// The tensor of indices, and its element.
  std::pair<Value, Index> coordinate_;
  /// All other coordinates in constants.
  Index positions_;
  int steps_ = 0;
};

}  // namespace

std::optional<Selector> Selector::of(const Node& contraction, size_t input) { return Search(contraction, input).run(); }

}  // namespace ingot
