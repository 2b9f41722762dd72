// The fused loads, maps and stores that every generator splices into its loops.
#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel {

/// A position in some axes of a domain, 0 in the others. It may differ between lanes, and some lanes may be off.
struct Point {
  Index position;
  Expr active = 1;
};

/// Joins points that lie along different axes.
Point operator+(const Point& a, const Point& b);

/// What a rehearsal may load. That is never a gather, whose fault would be raised twice.
enum class Loadable : uint8_t { Constants, Inputs };

/// The values of a group at one point of its domain.
class Elements {
 public:
  Elements(Context& context, const Point& point) : context_(&context), point_(point), rowActive_(point.active) {}
  /// Elements that take their anchor's result to be 0, and also what they may not load yet. Nothing uses their
  /// results, but later Elements share their loads, which are thus on their way early.
  static Elements rehearsal(Context& context, const Point& point, Loadable loadable);
  /// The point of this row that lies at `step` along the reduced axes. It knows what the row knows.
  Elements within(const Point& step) const;

  /// Constants that are the same at that point are loaded under its mask, so that all the points which name it share
  /// the loads. It must be active wherever this one is.
  Elements& shareConstantsWith(const Point& point);

  /// The generator supplies the result of each anchor and statistic.
  void define(Value member, Val value) { known_[member] = value; }
  /// `value[index]`. Lanes where the mask is false touch no memory and hold anything.
  Val at(Value value, const Index& index, Expr mask = 1);
  /// The element that an anchor takes from its input at this point.
  Val operandOf(const Anchor& anchor) { return at(anchor.node->inputs[0], here(anchor.operandIndex), point_.active); }
  /// An index over the group's domain, at this point.
  Index here(const Index& index) const { return substituteIndices(index, point_.position); }

  /// Makes the group's stores that happen once for each row, or else those that happen at each point.
  void storeAll(bool perRow = false);
  /// What one of them would store.
  Val toStore(const Store& to);
  /// Works out what `storeAll` will store. A GPU does so for several points first, to have all their loads in flight.
  void computeAll(bool perRow = false);

  struct Place {
    Index index;
    /// The mask, less the lanes whose coordinates are out of range. Those fail the call.
    Expr valid;
  };
  /// The element of its data that a gather or a scatter addresses at `index`.
  Place address(const Node& node, const op::Addressing& addressing, const Index& index, Expr mask);

 private:
  bool isOutOfRehearsal(Value value) const;
  Val compute(Value value, const Index& index, Expr mask);
  /// For a map that ends a few which cost less together, unless those before it are at hand anyway.
  std::optional<Val> shortcutTo(Value value, const Index& index, Expr mask);
  bool isSkippable(Value step, ScalarOp function) const;
  /// A map's first operand, clipped and cast to uint8.
  Val saturatedByte(Value reader, const Index& index, Expr mask);
  Val operandAt(Value reader, Value input, const Index& index, Expr mask);
  /// An operand of a sum in which only the absolute error matters.
  Val roughTermAt(Value term, const Index& index, Expr mask);
  /// An element of less than a byte, from a constant that is kept in words.
  Val field(Value constant, const Index& index, Expr mask);
  void forStores(bool perRow, const std::function<void(const Store&, Val)>& visit);
  Val throughView(Value value, const Index& index, Expr mask);

  Context* context_;
  Point point_;
  Expr rowActive_;
  std::optional<Point> sharer_;
  std::optional<Loadable> rehearsal_;
  std::unordered_map<Value, Val> known_;
};

}  // namespace ingot::kernel
