#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// A tensor of indices that chooses a product's matrices among constant ones, as a router does a token's experts. The
/// graph has gathers there. Kernels read the chosen matrix where it lies, and no other.
struct Selector {
  /// That of one of the contraction's inputs, if the rest of that input follows from constants.
  static std::optional<Selector> of(const Node& contraction, size_t input);

  /// They share their one indirect coordinate. Several stand for codes, scales and zero points.
  std::vector<const Node*> gathers;
  /// The element of the first, over the contraction's domain.
  Index index;
  /// The axes of the result along which the choice changes.
  Axes axes;
  /// How many there are to choose from.
  Expr matrices;
};

}  // namespace ingot
