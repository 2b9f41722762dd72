// Conversions for the types of at most 8 bits that no hardware is assumed to have. Kernels see those types only as
// bytes, and the conversions are ordinary maps, so every target has them.
#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

/// How a number becomes a narrow float.
struct Narrowing {
  /// Whether a number that is too large becomes the largest, instead of infinity or NaN.
  bool saturates = true;
  /// For float8_e8m0fnu: how far from one power of two to the next a number must be to round up, from 0 to 1.
  double roundsUpFrom = 0x1p-23;
};

/// The exact values of an array whose type `isNarrow`, as float32 or int8.
Array decoded(const Array& x);
/// A cast to any type. `how` matters for narrow floats only.
Array narrowed(const Array& x, DType type, Narrowing how);

}  // namespace ingot::frontend
