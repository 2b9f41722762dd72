// Sequences as tensors, for when the call decides their length. A sequence here is Arrays or a Stack.
#pragma once

#include "frontend_onnx/datum.hpp"

namespace ingot::frontend {

/// What the items of a sequence have in common.
struct ItemType {
  DType dtype;
  std::vector<std::optional<Expr>> sizes;

  bool operator==(const ItemType&) const = default;
};

/// Nothing for a sequence that is known to be empty. Sizes that mention a symbol after the first `symbols` count as
/// differing, since they mean nothing outside the block that binds it.
std::optional<ItemType> itemTypeOf(const Datum& sequence, size_t symbols = SIZE_MAX);
std::optional<ItemType> commonType(const std::optional<ItemType>& a, const std::optional<ItemType>& b);

/// With lengths for exactly the axes that `type` leaves open.
Stack asStack(Builder& builder, const Datum& sequence, const ItemType& type);
/// Refuses an empty list, whose type is unknown.
Stack asStack(Builder& builder, const Datum& sequence);
Expr lengthOf(const Datum& sequence);
Datum joinedSequences(Builder& builder, const Datum& first, const Datum& second);

/// The items at these positions.
Stack picked(const Stack& stack, const Array& positions);
/// A negative position counts from the end.
Array itemAt(const Stack& stack, const Array& position);
/// The items, which must have one size on every axis but `exempt`, without their padding on those.
Array evenItems(const Stack& stack, std::optional<size_t> exempt = {});

}  // namespace ingot::frontend
