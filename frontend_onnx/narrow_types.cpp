#include "frontend_onnx/narrow_types.hpp"

#include <cmath>

namespace ingot::frontend {
namespace {

constexpr int kFloatFractionBits = 23;
constexpr int kFloatBias = 127;

Array shiftedRight(const Array& bits, int count) { return apply(ScalarOp::ShiftRight, bits, count); }

/// The bits of the power of two that `x` rounds to.
Array encodeExponent(const Array& x, Narrowing how) {
  // In bits, since the least, 2^-127, is subnormal and a device may take it for 0.
  constexpr int kLeast = 1 << (kFloatFractionBits - 1);
  constexpr int kLargest = 254 << kFloatFractionBits;
  constexpr double kNan = 255;
  const Array size = x.reinterpret(DType::U32) & INT32_MAX;
  const Array bounded = clip(size, kLeast, kLargest);
  const Array bits = where(bounded < 2 * kLeast, (bounded - kLeast) * 2, bounded);
  const Array code = shiftedRight(bits + std::ldexp(1 - how.roundsUpFrom, kFloatFractionBits), kFloatFractionBits);
  return where(how.saturates ? !isNan(x) : equals(bounded, size), code, kNan);
}

Array encodeFloat(const Array& x, DType type, Narrowing how) {
  const NarrowFloat& format = narrowFloat(type);
  const int dropped = kFloatFractionBits - format.fractionBits;
  const double largest = Scalar{type, format.largest}.real();
  const Array size = how.saturates || !format.nan ? minimum(abs(x), largest) : abs(x);
  const Array bits = size.reinterpret(DType::U32);
  const Array toEven = bits + ((1 << (dropped - 1)) - 1) + (shiftedRight(bits, dropped) & 1);
  const Array normal = shiftedRight(toEven, dropped) - ((kFloatBias - format.bias) << format.fractionBits);
  const Array subnormal = round(size * std::ldexp(1, format.bias - 1 + format.fractionBits)).cast(DType::U32);
  Array code = where(size < std::ldexp(1, 1 - format.bias), subnormal, normal);

  const int signBit = 1 << (bitWidth(type) - 1);
  code = where(code > format.largest, format.infinity.value_or(format.nan.value_or(0)), code);
  code = where(isNan(x), format.nan.value_or(signBit), code);
  Array negative = x.reinterpret(DType::I32) < 0;
  // These formats spend negative zero on NaN.
  if (format.nan == signBit) negative = negative & (code > 0);
  return where(negative, code | signBit, code);
}

}  // namespace

Array decoded(const Array& x) {
  const int count = 1 << bitWidth(x.dtype());
  const Array bits = x.reinterpret(DType::U8) & (count - 1);
  if (!isFloat(x.dtype())) {
    const int signBit = isSigned(x.dtype()) ? count / 2 : 0;
    return signBit == 0 ? bits.cast(DType::I8) : (bits.cast(DType::I8) ^ signBit) - signBit;
  }
  Tensor values(DType::F32, {count});
  for (int code = 0; code < count; ++code) {
    values.set(code, Scalar::ofReal(DType::F32, Scalar{x.dtype(), static_cast<uint64_t>(code)}.real()));
  }
  return x.with(x.builder().constant(values)).take(0, bits);
}

Array narrowed(const Array& x, DType type, Narrowing how) {
  if (!isNarrow(type) || x.dtype() == type) return x.cast(type);
  const auto code = [&] {
    if (!isFloat(type)) return x.cast(DType::I64) & ((1 << bitWidth(type)) - 1);
    return type == DType::F8E8M0 ? encodeExponent(x.cast(DType::F32), how) : encodeFloat(x.cast(DType::F32), type, how);
  };
  return code().cast(DType::U8).reinterpret(type);
}

}  // namespace ingot::frontend
