// Tensors held as small integers, and their products with 8-bit operands and int32 sums.
#pragma once

#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

/// Integer codes, each of which stands for `code - zero`.
struct Codes {
  Array values;
  /// Broadcasts against the values.
  Array zero;
};

/// The real numbers `(code - zero) * scale`.
struct Quantized {
  Codes codes;
  Array scale;

  /// In float32.
  Array real() const;
};

/// Rounds a quotient, adds the zero point and saturates to its type.
Array quantize(const Array& quotient, const Array& zero);

/// A matrix product as int32, or as float32 for float8 codes.
Array multiplyCodes(const Codes& a, const Codes& b);
/// The convolution of the call's attributes. `x` has one zero point, and `weights` at most one for each output.
Array convolveCodes(const Call& call, const Codes& x, const Codes& weights);

// QDQ graphs spell an integer product as a float one of two DequantizeLinear results. These give that product of the
// call's first two inputs from their codes, or nothing if it is not one.

std::optional<Array> multiplyDequantized(const Call& call, bool transposeA = false, bool transposeB = false);
std::optional<Array> convolveDequantized(const Call& call);

}  // namespace ingot::frontend
