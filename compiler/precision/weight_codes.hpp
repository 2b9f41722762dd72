// A layer's matrix in fewer bits: how it is encoded while compiling, and decoded by the graph.
#pragma once

#include "compiler/graph/builder.hpp"
#include "compiler/precision/forms.hpp"

namespace ingot {

/// weight = value(code) * scale + offset. The codes are [lines, depth], and the others [lines, blocks].
struct WeightCodes {
  Tensor codes;
  std::optional<Tensor> scales;
  std::optional<Tensor> offsets;
  int64_t block = 1;

  /// Refuses weights that are not finite, if the form has scales.
  static WeightCodes encode(const Tensor& matrix, const WeightForm& form);
  /// Whether each line has one factor, which can be applied after its sum.
  bool scalesWholeLines() const { return scales && !offsets && scales->shape()[1] == 1; }

  /// Gives the elements of one of the tensors, in which `block` steps share a column, for each weight that is wanted.
  using Fetch = std::function<Value(const Tensor& tensor, int64_t block)>;
  /// The weights as float32.
  Value decode(Builder& builder, const Fetch& fetch, bool scaled = true) const;
};

/// element = standard * spread + mean, where the last two are [1, depth].
///
/// An embedding's rows agree closely in a few columns, and a network's largest activations meet just those. Steps that
/// suit a row's other elements would drown their differences.
struct ColumnStatistics {
  Tensor means;
  Tensor spreads;

  /// Gives each column of the matrix a mean of 0 and a deviation of 1.
  static ColumnStatistics standardise(Tensor& matrix);
};

/// The ternary weights that are not 0, as [lines, most in a line]. Shorter lines end with signs of 0.
struct SparseCodes {
  Tensor steps;
  Tensor signs;

  static SparseCodes of(const WeightCodes& ternary);
};

}  // namespace ingot
