#pragma once

#include <optional>
#include <string>

#include "compiler/graph/tensor.hpp"

namespace ingot {

/// An element passes if it is within `absolute + relative * |expected|`.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// What ONNX's test cases allow: none for integers and booleans.
Tolerance elementTolerance(DType type);
/// Says how the tensors differ, unless they agree in type, in shape and in every element. NaN agrees with NaN.
std::optional<std::string> findMismatch(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

/// The norm of the difference over the norm of `expected`. Infinite where the types or the shapes differ, or a NaN or
/// an infinity is in one tensor only.
double relativeError(const Tensor& actual, const Tensor& expected);
/// Between tensors of one type and shape.
struct Gaps {
  /// Of the elements that differ.
  int64_t count = 0;
  double widest = 0;
};
Gaps gapsBetween(const Tensor& actual, const Tensor& expected);
/// The relative error that rounding explains in a deep network.
double roundingError(DType type);

/// As `float32 [1, 10]`.
std::string describeType(const Tensor& tensor);

/// Whether two tensors of independent draws have one shape, and means and spreads that chance can explain.
bool couldShareADistribution(const Tensor& actual, const Tensor& expected);

}  // namespace ingot
