// Sequences and optionals inside a graph. They exist only while importing.
#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/stacks.hpp"

namespace ingot::frontend {
namespace {

/// Input `k` as a place in a list of this length, where the last place allowed is `last`.
size_t placeIn(const Call& call, size_t k, int64_t length, int64_t last) {
  const Integers given = call.hasInput(k) ? call.constantIntegers(k, "position") : Integers{last};
  expectLength(given.size(), 1, "position");
  const int64_t place = given[0] < 0 ? given[0] + length : given[0];
  if (place < 0 || place > last) throw UserError(text("position ", given[0], " is outside a sequence of ", length));
  return place;
}

/// Input 0, if it is a list and input `k` is a known position in it.
std::optional<Arrays> listWithPosition(const Call& call, size_t k) {
  const auto* items = std::get_if<Arrays>(&call.sequence(0));
  return items != nullptr && (!call.hasInput(k) || constantOf(call[k])) ? std::optional(*items) : std::nullopt;
}

/// The same as `placeIn`, during the call.
Expr learnedPlaceIn(const Call& call, size_t k, Expr length, Expr last) {
  const Expr given = call.hasInput(k) ? call.size(k) : last;
  const Expr place = select(less(given, 0), given + length, given);
  call.builder().require(inRange(place, last + 1), "its position is outside its sequence");
  return place;
}

Data item(const Call& call) {
  if (const auto items = listWithPosition(call, 1))
    return (*items)[placeIn(call, 1, std::ssize(*items), std::ssize(*items) - 1)];
  return itemAt(asStack(call.builder(), call.sequence(0)), call[1].scalar());
}

Data insert(const Call& call) {
  if (auto items = listWithPosition(call, 2)) {
    items->insert(items->begin() + placeIn(call, 2, std::ssize(*items), std::ssize(*items)), call[1]);
    return {Datum(*items)};
  }
  const Datum longer = joinedSequences(call.builder(), call.sequence(0), Arrays{call[1]});
  if (!call.hasInput(2)) return {longer};
  const Expr length = lengthOf(call.sequence(0));
  const Expr place = learnedPlaceIn(call, 2, length, length);
  const Array at = arange(call.builder(), length + 1);
  return {picked(asStack(call.builder(), longer), where(at < place, at, where(at > place, at - 1, length)))};
}

Data erase(const Call& call) {
  if (auto items = listWithPosition(call, 1)) {
    items->erase(items->begin() + placeIn(call, 1, std::ssize(*items), std::ssize(*items) - 1));
    return {Datum(*items)};
  }
  const Expr length = lengthOf(call.sequence(0));
  const Expr place = learnedPlaceIn(call, 1, length, length - 1);
  const Array at = arange(call.builder(), max(length - 1, 0));
  return {picked(asStack(call.builder(), call.sequence(0)), where(at < place, at, at + 1))};
}

Data length(const Call& call) { return call.wrap(call.builder().iota({}, lengthOf(call.sequence(0)))); }

Data joinItems(const Call& call) {
  const bool newAxis = call.flag("new_axis");
  if (const auto* items = std::get_if<Arrays>(&call.sequence(0))) {
    if (items->empty()) throw UserError("its sequence is empty");
    const size_t axis = axisOf(call.integer("axis"), items->front().rank() + (newAxis ? 1 : 0));
    return newAxis ? stack(*items, axis) : concat(*items, axis);
  }
  const auto& sequence = std::get<Stack>(call.sequence(0));
  const size_t axis = axisOf(call.integer("axis"), sequence.items.rank() - (newAxis ? 0 : 1));
  if (newAxis) return evenItems(sequence).moveAxis(0, axis);
  const Array padded = evenItems(sequence, axis).moveAxis(0, axis).mergeAxes(axis, axis + 2);
  if (!sequence.lengths.contains(axis)) return padded;
  const Array isUsed = arange(call.builder(), sequence.items.size(axis + 1)) < stack({sequence.lengths.at(axis)}, 1);
  return padded.take(axis, truePositions(isUsed.flattened()));
}

/// Into consecutive parts of these lengths, none of which is over `room`.
Stack splitByLengths(const Array& x, size_t axis, const Array& lengths, Expr room) {
  const Array starts = stack({lengths.scan(ScalarOp::Add, 0) - lengths}, 1);
  const Array places = minimum(starts + arange(x.builder(), room), x.size(axis) - 1);
  return {x.take(axis, places).moveAxis(axis, 0), {{axis, lengths}}};
}

Data splitAsListed(const Call& call, size_t axis) {
  const Array lengths = call.input(1, 1).cast(DType::I64);
  if (lengths.count().isConstant() && lengths.count().value() <= kMaxListLength)
    return {Datum(call[0].split(axis, call.sizes(1)))};
  const Exprs sizes =
      call.builder().readSizes(concat({minimum(lengths.reduce(ScalarOp::Min, {0}), 0),
                                       maximum(lengths.reduce(ScalarOp::Max, {0}), 0), lengths.sum({0})},
                                      0),
                               {-1, kMaxSizeValue});
  call.builder().require(lessEqual(0, sizes[0]), "the length of a part is negative");
  call.builder().requireEqual(sizes[2], call[0].size(axis), "the total length of the parts and the size of the axis");
  return {splitByLengths(call[0], axis, lengths, clamp(sizes[1], 0, call[0].size(axis)))};
}

Data splitIntoItems(const Call& call) {
  const Array x = call[0];
  const size_t axis = call.axis(x.rank(), 0);
  const bool dropsAxis = !call.flag("keepdims", true);
  if (call.hasInput(1) && call[1].rank() > 0) return splitAsListed(call, axis);
  const Expr given = call.hasInput(1) ? call.size(1) : 1;
  // The specification ignores keepdims beside a length. PyTorch writes `unbind` with both, and ONNX Runtime heeds it.
  const bool keepsAxis = !dropsAxis || (given.isConstant() && given != 1);
  if (!keepsAxis) call.builder().requireEqual(given, 1, "the length of a part without its axis, and 1");
  const Expr each = keepsAxis ? given : 1;
  call.builder().require(lessEqual(1, each), "the length of a part must be positive");
  const Expr count = ceilDiv(x.size(axis), max(each, 1));
  if (each.isConstant() && count.isConstant() && count.value() <= kMaxListLength) {
    return {Datum(mapped(counting(count.value()), [&](size_t k) {
      const Array part = x.slice(axis, each * k, min(each, x.size(axis) - each * k));
      return keepsAxis ? part : part.without({axis});
    }))};
  }
  if (each == 1) return {Stack{keepsAxis ? stack({x}, axis + 1).moveAxis(axis, 0) : x.moveAxis(axis, 0)}};
  const Expr room = clamp(each, 0, x.size(axis));
  return {splitByLengths(x, axis, minimum(x.size(axis) - (arange(call.builder(), count) * room), room), room)};
}

Data optionalElement(const Call& call) {
  if (!call.hasInput(0)) throw UserError("its optional is empty");
  return {call.datum(0)};
}

Data hasElement(const Call& call) {
  return call.wrap(call.builder().iota({}, !std::holds_alternative<std::monostate>(call.datum(0)), DType::Bool));
}

// What is empty needs no type here.

Data makeOptional(const Call& call) {
  call.disregard({"type"});
  return {call.datum(0)};
}

Data emptySequence(const Call& call) {
  call.disregard({"dtype"});
  return {Datum(Arrays())};
}

}  // namespace

void addSequences(OperatorTable& table) {
  table.add({
      {"ConcatFromSequence", joinItems},
      {"Optional", makeOptional},
      {"OptionalGetElement", optionalElement},
      {"OptionalHasElement", hasElement},
      {"SequenceAt", item},
      {"SequenceConstruct", [](const Call& call) { return Data{Datum(call.inputs().tensors())}; }},
      {"SequenceEmpty", emptySequence},
      {"SequenceErase", erase},
      {"SequenceInsert", insert},
      {"SequenceLength", length},
      {"SplitToSequence", splitIntoItems},
  });
}

}  // namespace ingot::frontend
