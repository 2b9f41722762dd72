#pragma once

#include "codegen/dimensions.hpp"

namespace ingot::kernel {

/// A contraction seen as a batch of matrix products. Points run over its whole domain, summed axes included.
struct MatrixProduct {
  explicit MatrixProduct(const Context& context);

  Index lhsIndex(const Point& point) const;
  Index rhsIndex(const Point& point) const;

  const Node& node;
  Shape domain;
  Dimension batch;
  Dimension rows;
  Dimension columns;
  /// Those that padding depends on come first, and the rest follow the left operand's memory.
  std::vector<Dimension> summed;
  /// Where the left operand lies, over the domain.
  Source lhs;
};

}  // namespace ingot::kernel
