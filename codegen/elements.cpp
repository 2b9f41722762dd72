#include "codegen/elements.hpp"

#include <cmath>

#include "codegen/ir/math.hpp"
#include "codegen/ir/transcendental.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/graph/softmax.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

/// Whether it is `c + c * erf(x)`, as in GELU, where only the absolute error of erf matters.
bool isGate(Value sum, const Group& group) {
  if (!isMap(sum, ScalarOp::Add)) return false;
  const bool isConstantFirst = splatOf(sum.input(0)).has_value();
  const std::optional<Scalar> constant = splatOf(sum.input(isConstantFirst ? 0 : 1));
  const Value term = sum.input(isConstantFirst ? 1 : 0);
  const auto isErf = [&](Value value) { return isMap(value, ScalarOp::Erf) && group.members.contains(value); };
  if (!constant || sum.dtype() != DType::F32 || !group.members.contains(term)) return false;
  return constant->real() == 1
             ? isErf(term)
             : isMap(term, ScalarOp::Mul) && isErf(term.input(0)) && splatOf(term.input(1)) == constant;
}

/// Whether these coordinates are a few constants, all of which lie in an axis of this size.
bool isSurelyWithin(Value coordinates, Expr size) {
  constexpr int64_t kMostInspected = 1 << 14;
  while (coordinates.as<op::View>() && coordinates.as<op::View>()->mask == 1) coordinates = coordinates.input(0);
  const auto* constant = coordinates.as<op::Constant>();
  if (constant == nullptr || constant->tensor.count() > kMostInspected) return false;
  return std::ranges::all_of(counting(constant->tensor.count()), [&](size_t k) {
    const double coordinate = constant->tensor.get(static_cast<int64_t>(k)).real();
    return coordinate >= 0 && coordinate < static_cast<double>(size.bounds().lo);
  });
}

/// NaN unless that input is one number throughout.
double numberAt(Value of, size_t k) { return splatOf(of.input(k)).value_or(Scalar::ofReal(DType::F32, NAN)).real(); }

}  // namespace

Point operator+(const Point& a, const Point& b) {
  return {mapped(counting(a.position.size()), [&](size_t axis) { return a.position[axis] + b.position[axis]; }),
          both(a.active, b.active)};
}

Elements Elements::rehearsal(Context& context, const Point& point, Loadable loadable) {
  Elements elements(context, point);
  elements.rehearsal_ = loadable;
  const Value result = context.anchor().result();
  elements.define(result, context.writer().constant({result.dtype(), 0}));
  return elements;
}

bool Elements::isOutOfRehearsal(Value value) const {
  if (!rehearsal_) return false;
  if (value.as<op::Gather>()) return true;
  const bool needsInputs = value.as<op::Reduce>() || context_->fused().stored.contains(value);
  return rehearsal_ == Loadable::Constants && needsInputs && !context_->group().members.contains(value);
}

Elements Elements::within(const Point& step) const {
  Elements inner = *this;
  inner.point_ = point_ + step;
  return inner;
}

Elements& Elements::shareConstantsWith(const Point& point) {
  sharer_ = point;
  return *this;
}

Val Elements::at(Value value, const Index& index, Expr mask) {
  const Group& group = context_->group();
  // Fusion has proved that the element of a member that is asked for is the one that belongs to this point.
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (isOutOfRehearsal(value)) return context_->writer().constant({value.dtype(), 0});
  if (const auto member = group.members.find(value); member != group.members.end()) {
    const Placement& placement = member->second;
    const Val computed = compute(value, here(placement.index), placement.perRow ? rowActive_ : point_.active);
    return known_[value] = computed;
  }
  if (const auto same = splatOf(value)) return context_->writer().constant(*same);
  if (!context_->fused().isLoaded(value, group)) return compute(value, index, mask);
  if (value.as<op::Constant>() && context_->isInWords(value)) return field(value, index, mask);
  return apply(ScalarOp::Cast, {load(context_->indexer(), context_->locate(value, index, mask))}, value.dtype());
}

Val Elements::field(Value constant, const Index& index, Expr mask) {
  Indexer& indexer = context_->indexer();
  const auto bits = static_cast<int64_t>(bitWidth(constant.dtype()));
  const int64_t perWord = 32 / bits;
  const Expr position = indexer.expanded(flatten(index, constant.shape()));
  const Val word = load(indexer, {context_->addressOf(constant), floorDiv(position, perWord), mask});
  const Val shifted =
      binary(ScalarOp::ShiftRight, word, convert(indexer.integer(mod(position, perWord) * bits), DType::U32));
  return reinterpret(convert(shifted & word.like((1 << bits) - 1), DType::U8), constant.dtype());
}

Val Elements::compute(Value value, const Index& index, Expr mask) {
  const Node& node = *value.node;
  return std::visit(
      Overloaded{[&](const op::Iota& iota) {
                   return convert(context_->indexer().integer(substituteIndices(iota.element, index)), value.dtype());
                 },
                 [&](const op::Map& map) {
                   const Group& group = context_->group();
                   const bool rough = group.isRounded && group.members.contains(value);
                   if (const auto direct = rough ? std::nullopt : shortcutTo(value, index, mask)) return *direct;
                   const bool isRoughGate = rough && context_->target().hasApproximations && isGate(value, group);
                   const Vals operands = mapped(node.inputs, [&](Value input) {
                     return isRoughGate ? roughTermAt(input, index, mask) : operandAt(value, input, index, mask);
                   });
                   return rough ? approximate(map.function, operands, value.dtype())
                                : apply(map.function, operands, value.dtype());
                 },
                 [&](const op::View&) { return throughView(value, index, mask); },
                 [&](const op::Gather& gather) {
                   const Place place = address(node, gather.addressing, index, mask);
                   return at(node.inputs[0], place.index, place.valid);
                 },
                 [](const auto&) -> Val { internalError("a value is neither stored nor computable in place"); }},
      node.operation);
}

bool Elements::isSkippable(Value step, ScalarOp function) const {
  return isMap(step, function) && step.dtype() == DType::F32 && !known_.contains(step) &&
         !context_->fused().stored.contains(step);
}

Val Elements::saturatedByte(Value reader, const Index& index, Expr mask) {
  const auto firstOperand = [&](Value of) { return operandAt(of, of.input(0), index, mask); };
  const Value shifted = reader.input(0);
  const bool isShifted = isSkippable(shifted, ScalarOp::Add);
  const double zero = isShifted ? numberAt(shifted, 1) : 0;
  const Value rounded = isShifted ? shifted.input(0) : shifted;
  const bool quantises =
      isSkippable(rounded, ScalarOp::Round) && zero == std::round(std::clamp<double>(zero, 0, UINT8_MAX));
  // A cast saturates by itself, and on a GPU takes one instruction.
  if (!quantises || context_->target().hasWorkGroups) return convert(firstOperand(reader), DType::U8);
  const Value quotient = rounded.input(0);
  const bool divides = isSkippable(quotient, ScalarOp::Div) && splatOf(quotient.input(1));
  return quantisedToByte(firstOperand(divides ? quotient : rounded), divides ? numberAt(quotient, 1) : 1.0,
                         static_cast<int>(zero));
}

std::optional<Val> Elements::shortcutTo(Value value, const Index& index, Expr mask) {
  const auto operand = [&](Value of, size_t k) { return operandAt(of, of.input(k), index, mask); };
  const Value first = value.input(0);
  for (const size_t k : counting(isMap(value, ScalarOp::Add) ? 2 : 0)) {
    if (isSkippable(value.input(k), ScalarOp::Exp) && numberAt(value, 1 - k) == 1)
      return onePlusExponential(operand(value.input(k), 0));
  }
  if (isMap(value, ScalarOp::Round) && isSkippable(first, ScalarOp::Div) && splatOf(first.input(1)))
    return roundedQuotient(operand(first, 0), numberAt(first, 1));
  if (isMap(value, ScalarOp::Cast) && value.dtype() == DType::U8 && isSkippable(first, ScalarOp::Min) &&
      numberAt(first, 1) == UINT8_MAX && isSkippable(first.input(0), ScalarOp::Max) && numberAt(first.input(0), 1) == 0)
    return saturatedByte(first.input(0), index, mask);
  // The sum is at least 1, and at most the row's length.
  if (softmaxInput(value)) {
    const Val power = operand(value, 0);
    return power * (power.like(1) / operand(value, 1));
  }
  return std::nullopt;
}

Val Elements::operandAt(Value reader, Value input, const Index& index, Expr mask) {
  const auto& members = context_->group().members;
  if (!sharer_ || !members.contains(reader) || !viewsConstant(input) || splatOf(input)) return at(input, index, mask);
  const Index shared = substituteIndices(members.at(reader).index, sharer_->position);
  const std::optional<StoredElement> own = traceToMemory(*context_, input, index, 1);
  const std::optional<StoredElement> other = traceToMemory(*context_, input, shared, 1);
  const bool isSame = own && other && own->index == other->index && own->mask == other->mask;
  return isSame ? at(input, shared, sharer_->active) : at(input, index, mask);
}

Val Elements::roughTermAt(Value term, const Index& index, Expr mask) {
  if (splatOf(term)) return at(term, index, mask);
  if (isMap(term, ScalarOp::Erf)) return roughErrorFunction(at(term.input(0), index, mask));
  const Val erf = roughTermAt(term.input(0), index, mask);
  return erf * at(term.input(1), index, mask);
}

Val Elements::throughView(Value value, const Index& index, Expr mask) {
  const op::View& view = *value.as<op::View>();
  Indexer& indexer = context_->indexer();
  const Value input = value.input(0);
  const Expr inside = substituteIndices(view.mask, index);
  const Expr open = indexer.unsettled(inside);
  if (open == 0) return context_->writer().constant(view.fill);
  const Val element = at(input, substituteIndices(view.index, index), both(mask, inside));
  const bool loadsFill = view.fill.bits == 0 && !indexer.varies(open) && !splatOf(input) &&
                         context_->fused().isLoaded(input, context_->group());
  if (open == 1 || loadsFill) return element;
  return select(indexer.boolean(inside), element, context_->writer().constant(view.fill));
}

Elements::Place Elements::address(const Node& node, const op::Addressing& addressing, const Index& index, Expr mask) {
  Indexer& indexer = context_->indexer();
  Place place{substituteIndices(addressing.index, index), mask};
  if (const std::optional<Expr> coordinate = context_->settledCoordinateOf(node))
    return {placed(place.index, addressing.indirectAxes, {*coordinate}), mask};
  for (size_t k = 0; k < addressing.indirectAxes.size(); ++k) {
    const size_t axis = addressing.indirectAxes[k];
    const Expr size = node.inputs[0].shape()[axis];
    const Val given = convert(at(node.inputs[k + 1], index, mask), DType::I64);
    if (isSurelyWithin(node.inputs[k + 1], size)) {
      place.index[axis] = indexer.bind(given, size);
      continue;
    }
    const Val limit = convert(indexer.integer(size), DType::I64);
    const Val coordinate = select(given < 0, given + limit, given);
    const Val unsignedCoordinate = convert(coordinate, DType::U64);
    const Val valid = unsignedCoordinate < convert(limit, DType::U64);
    const std::string where = node.origins.empty() ? "" : "node " + quote(node.origins.front()) + ": ";
    context_->faultIf(indexer.boolean(mask) & !valid,
                      text(where, "an index is out of range for an axis of size ", size));
    place.index[axis] = indexer.bind(select(valid, coordinate, coordinate.like(0)), size);
    place.valid = both(place.valid, indexer.bind(valid, 2));
  }
  return place;
}

Val Elements::toStore(const Store& to) {
  return narrow(at(to.source, here(to.placement.index), point_.active), context_->fused().storedType(to.target));
}

void Elements::forStores(bool perRow, const std::function<void(const Store&, Val)>& visit) {
  for (const Store& to : context_->group().stores) {
    if (to.placement.perRow != perRow || contains(to.source.shape(), Expr(0))) continue;
    visit(to, toStore(to));
  }
}

void Elements::computeAll(bool perRow) {
  forStores(perRow, [](const Store&, Val) {});
}

void Elements::storeAll(bool perRow) {
  forStores(perRow, [&](const Store& to, Val value) {
    store(context_->indexer(),
          context_->locate(to.target, here(to.targetIndex),
                           both(point_.active, substituteIndices(to.mask, point_.position))),
          value);
  });
}

}  // namespace ingot::kernel
