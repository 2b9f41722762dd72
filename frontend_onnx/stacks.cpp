#include "frontend_onnx/stacks.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

ItemType typeWith(DType dtype, const Shape& shape, size_t symbols) {
  return {dtype,
          mapped(shape, [&](Expr size) { return isAmongFirst(size, symbols) ? std::optional(size) : std::nullopt; })};
}

/// Of stacks with lengths for the same axes.
Stack concatenatedStacks(const std::vector<Stack>& stacks) {
  Shape room = stacks[0].items.shape();
  std::map<size_t, Array> lengths;
  for (const auto& entry : stacks[0].lengths) {
    const size_t axis = entry.first;
    for (const Stack& stack : stacks) room[axis + 1] = max(room[axis + 1], stack.items.size(axis + 1));
    lengths.emplace(axis, concat(mapped(stacks, [&](const Stack& stack) { return stack.lengths.at(axis); }), 0));
  }
  const auto padded = [&](const Stack& stack) {
    Exprs after(room.size());
    for (const auto& [axis, own] : lengths) after[axis + 1] = room[axis + 1] - stack.items.size(axis + 1);
    return lengths.empty() ? stack.items : stack.items.pad(Exprs(room.size()), after, Scalar{stack.items.dtype()});
  };
  return {concat(mapped(stacks, padded), 0), lengths};
}

Expr sizeIn(const Array& number, Expr room) { return number.builder().readSizes(number, {0, room.bounds().hi})[0]; }

/// The first `size` along an axis, which has that many.
Array cut(const Array& x, size_t axis, Expr size) {
  x.builder().require(lessEqual(size, x.size(axis)), "an item is longer than its sequence has room for");
  return x.slice(axis, 0, size);
}

}  // namespace

std::optional<ItemType> itemTypeOf(const Datum& sequence, size_t symbols) {
  if (const auto* stack = std::get_if<Stack>(&sequence)) {
    ItemType type = typeWith(stack->items.dtype(), stack->items.sizesFrom(1), symbols);
    for (const auto& [axis, lengths] : stack->lengths) type.sizes[axis].reset();
    return type;
  }
  std::optional<ItemType> type;
  for (const Array& item : std::get<Arrays>(sequence))
    type = commonType(type, typeWith(item.dtype(), item.shape(), symbols));
  return type;
}

std::optional<ItemType> commonType(const std::optional<ItemType>& a, const std::optional<ItemType>& b) {
  if (!a || !b) return a ? a : b;
  if (a->dtype != b->dtype || a->sizes.size() != b->sizes.size()) {
    throw UserError(text("a sequence that changes during the call has items of ", a->dtype, " with rank ",
                         a->sizes.size(), ", and of ", b->dtype, " with rank ", b->sizes.size()),
                    "export the model with one type and rank for its items");
  }
  return ItemType{a->dtype, mapped(counting(a->sizes.size()), [&](size_t axis) {
                    return a->sizes[axis] == b->sizes[axis] ? a->sizes[axis] : std::nullopt;
                  })};
}

Stack asStack(Builder& builder, const Datum& sequence, const ItemType& type) {
  const auto withLengths = [&](Stack stack) {
    for (size_t axis = 0; axis < type.sizes.size(); ++axis) {
      if (type.sizes[axis] || stack.lengths.contains(axis)) continue;
      stack.lengths.emplace(axis, stack.items.with(builder.iota({stack.items.size(0)}, stack.items.size(axis + 1))));
    }
    return stack;
  };
  if (const auto* stack = std::get_if<Stack>(&sequence)) return withLengths(*stack);
  const auto& items = std::get<Arrays>(sequence);
  if (!items.empty())
    return concatenatedStacks(mapped(items, [&](const Array& item) { return withLengths({stack({item}, 0)}); }));
  const Shape sizes = mapped(type.sizes, [](const std::optional<Expr>& size) { return size.value_or(0); });
  return withLengths({{builder, builder.full({type.dtype}, concatenated({0}, sizes))}});
}

Stack asStack(Builder& builder, const Datum& sequence) {
  const std::optional<ItemType> type = itemTypeOf(sequence);
  if (!type) throw UserError("its sequence is empty");
  return asStack(builder, sequence, *type);
}

Expr lengthOf(const Datum& sequence) {
  const auto* stack = std::get_if<Stack>(&sequence);
  return stack != nullptr ? stack->items.size(0) : std::ssize(std::get<Arrays>(sequence));
}

Datum joinedSequences(Builder& builder, const Datum& first, const Datum& second) {
  const auto* a = std::get_if<Arrays>(&first);
  const auto* b = std::get_if<Arrays>(&second);
  if (a != nullptr && b != nullptr) return concatenated(*a, *b);
  if (a != nullptr && a->empty()) return second;
  const ItemType type = commonType(itemTypeOf(first), itemTypeOf(second)).value();
  return concatenatedStacks({asStack(builder, first, type), asStack(builder, second, type)});
}

Stack picked(const Stack& stack, const Array& positions) {
  Stack result{stack.items.take(0, positions)};
  for (const auto& [axis, lengths] : stack.lengths) result.lengths.emplace(axis, lengths.take(0, positions));
  return result;
}

Array itemAt(const Stack& stack, const Array& position) {
  Array items = stack.items;
  for (const auto& [axis, lengths] : stack.lengths)
    items = cut(items, axis + 1, sizeIn(lengths.take(0, position), items.size(axis + 1)));
  return items.take(0, position);
}

Array evenItems(const Stack& stack, std::optional<size_t> exempt) {
  Array items = stack.items;
  for (const auto& [axis, lengths] : stack.lengths) {
    if (axis == exempt) continue;
    const Expr room = items.size(axis + 1);
    const Expr greatest = sizeIn(lengths.reduce(ScalarOp::Max, {0}), room);
    items.builder().require(lessEqual(greatest, sizeIn(lengths.reduce(ScalarOp::Min, {0}), room)),
                            text("the items of its sequence differ in size on axis ", axis));
    items = cut(items, axis + 1, greatest);
  }
  return items;
}

}  // namespace ingot::frontend
