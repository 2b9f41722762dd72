#pragma once

#include "codegen/dimensions.hpp"
#include "codegen/weights.hpp"
#include "compiler/graph/selector.hpp"

namespace ingot::kernel {

/// A contraction seen as a batch of matrix products. Points run over its whole domain, summed axes included.
struct MatrixProduct {
  explicit MatrixProduct(const Problem& problem);

  Index lhsIndex(const Point& point) const;
  Index rhsIndex(const Point& point) const;
  /// The left operand over the domain, if it is read as memory has it.
  std::optional<StoredElement> storedLhs(const Problem& problem) const;
  /// All the summed axes as one.
  Dimension sum() const;
  DType sumType() const { return node->types[0].dtype; }
  bool hasPlainWeights() const { return weights && weights->isPlain; }
  /// Plain weights in panels that cut one of their dimensions and hold all of the other.
  Packing panelsOfWeights(const Dimension& whole, const Dimension& cut, int64_t panelWidth) const;
  /// Which of the weights' matrices this position of the batch takes. With a selector, a task may ask for only one.
  Expr matrixAt(Context& context, Expr position) const;

  const Node* node;
  Shape domain;
  /// If indices choose the right operand's matrices, as they do a token's experts.
  std::optional<Selector> selector;
  Dimension batch;
  Dimension rows;
  Dimension columns;
  /// Those that padding depends on come first, and the rest follow the left operand's memory.
  std::vector<Dimension> summed;
  /// Where the left operand lies, over the domain.
  Source lhs;
  /// The right operand, if it follows from constants alone, or from those and the selector.
  std::optional<Weights> weights;
};

}  // namespace ingot::kernel
