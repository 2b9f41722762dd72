// What the names of an ONNX graph stand for. Only tensors reach the graph IR.
#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

/// The most items in a sequence of separate tensors, and the most turns of a loop that is unrolled to make one.
inline constexpr int64_t kMaxListLength = 1024;

/// Whether a size mentions none but the first so many of a builder's symbols.
inline bool isAmongFirst(Expr size, size_t symbols) {
  return std::ranges::all_of(size.variables(), [&](const Atom* v) { return v->number <= symbols; });
}

/// A sequence whose length is learned at run time.
struct Stack {
  /// Along the first axis, and padded to one shape.
  Array items;
  /// By the axis of an item, for those on which items may differ: the size of each, as int64.
  std::map<size_t, Array> lengths;
};

/// Strings, as their positions in a table; or maps, as rows of values.
struct Labelled {
  Array values;
  Labels labels;
};

/// The strings at these positions. Equal ones get one place in the table.
Labelled labelled(const Array& positions, const std::vector<std::string>& strings);

/// Nothing is an input that is left out, or an empty optional. Arrays are a sequence of a known length.
using Datum = std::variant<std::monostate, Array, Arrays, Stack, Labelled>;

inline bool isSequence(const Datum& datum) {
  return std::holds_alternative<Arrays>(datum) || std::holds_alternative<Stack>(datum);
}

/// A node's or a graph's results. A single tensor converts to it.
struct Data : std::vector<Datum> {
  using vector::vector;
  // NOLINTBEGIN(google-explicit-constructor)
  Data(const Array& tensor) : vector{tensor} {}
  Data(const Arrays& tensors) : vector(tensors.begin(), tensors.end()) {}
  // NOLINTEND(google-explicit-constructor)

  /// Refuses anything else.
  Arrays tensors() const;
  /// The tensors that it is made of, which is how it passes through a branch or a loop.
  Arrays parts() const;
  /// The same, made of the first so many of others.
  Data withParts(const Arrays& parts) const;
};

/// A graph's.
struct Results {
  Data data;
  /// By position, for those whose rank differs between calls. See Interface.
  std::map<size_t, Expr> ranks;
};

}  // namespace ingot::frontend
