// Weights of a few bits, as ONNX Runtime's operators store them.
#pragma once

#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

/// The unsigned type of 2, 4 or 8 bits.
DType codeTypeOf(int64_t bits);
/// Codes of this static shape, from bytes in which each row starts a new one. A byte's first is in its lowest bits.
Array unpackedAs(const Array& bytes, DType type, const Shape& shape);
/// The zero point of packed codes that have none of their own.
Array middleOf(const Array& codes);
/// `x` times weights of that many bits, which may round `x` to bytes if the call's accuracy_level allows.
Array multiplyAtAccuracyLevel(const Call& call, const Array& x, const Array& weights, DType codes);

}  // namespace ingot::frontend
