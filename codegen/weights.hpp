#pragma once

#include "compiler/passes/fused_graph.hpp"

namespace ingot::kernel {

/// The right operand of a product, where it follows from constants alone: plain weights of any width, or codes with
/// the scales and zero points that the graph's own maps decode them with. Every generator of products reads this.
struct Weights {
  /// One of those constants.
  struct Part {
    Value constant;
    /// Its element, for each position in `shape`.
    Index index;
    /// How many consecutive steps of the sum share an element: 1 for codes, and a block's length for its scale.
    int64_t block = 1;
    /// The cast to float32 that it passes through first, if it is a 16-bit float.
    std::optional<Value> widening;
  };

  /// A weight is (code - zero) * scale + offset.
  struct Decoding {
    Part codes;
    /// One for all, unless the blocks have their own.
    double zero = 0;
    std::optional<Part> zeros;
    std::optional<Part> scales;
    std::optional<Part> offsets;
  };

  /// `index` gives the operand's element for each position in the static `shape`. The operand follows from constants,
  /// or else has a Selector, whose matrices are then the batch.
  static Weights of(const FusedGraph& fused, Value operand, const Shape& shape, const Index& index);
  /// Nothing unless it has that form, with unsigned codes of 8 bits or fewer.
  std::optional<Decoding> decoding() const;

  Value operand;
  /// The batch, the sum and the columns.
  Shape shape;
  /// As a walk through the operand's inputs meets them. Constants of one element are no parts.
  std::vector<Part> parts;
  /// Whether it only rearranges one constant, which it may widen.
  bool isPlain = false;
  /// Whether it decodes one of the forms of `--weights`.
  bool isEncoded = false;
  /// The bits of its narrowest part, or 8 if that has more.
  int64_t codeBits = 8;
  /// A 16-bit float that holds plain float32 weights exactly.
  std::optional<DType> exactHalf;
};

/// The value under any views, and under the gathers of a Selector.
Value arrangedValue(Value weights);

}  // namespace ingot::kernel
