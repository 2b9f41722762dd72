#include "codegen/ir/math.hpp"

#include <bit>
#include <cmath>

#include "codegen/ir/transcendental.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

Val bitsOf(Val x) { return reinterpret(x, DType::U32); }
Val floatOf(Val bits) { return reinterpret(bits, DType::F32); }
Val masked(Val bits, uint32_t mask) { return bits & bits.like(mask); }

bool hasInstructionsFor(DType half, const Writer& writer) {
  return half == DType::F16 ? writer.target().convertsHalves : writer.target().convertsBfloats;
}

Val widenHalf(Val x) {
  if (hasInstructionsFor(x.type().element, *x.writer)) return convert(x, DType::F32);
  const Val bits = convert(reinterpret(x, DType::U16), DType::U32);
  if (x.type().element == DType::BF16) return floatOf(bits << 16);
  const Val size = masked(bits, 0x7fff);
  const Val subnormal = bitsOf(convert(convert(size, DType::I32), DType::F32) * 0x1p-24);
  const Val rebias = select(size < 0x7c00, bits.like((127 - 15) << 23), bits.like((255 - 31) << 23));
  return floatOf(select(size < 0x400, subnormal, (size << 13) + rebias) | (masked(bits, 0x8000) << 16));
}

/// Drops the low bits, rounding to the nearest and ties to even.
Val roundAway(Val bits, int dropped) {
  return (bits + ((1 << (dropped - 1)) - 1) + masked(bits >> dropped, 1)) >> dropped;
}

Val narrowToHalf(Val x, DType type) {
  if (hasInstructionsFor(type, *x.writer)) return convert(x, type);
  const Val bits = bitsOf(x);
  const Val isNumber = equal(x, x);
  if (type == DType::BF16) {
    return reinterpret(convert(select(isNumber, roundAway(bits, 16), (bits >> 16) | bits.like(0x40)), DType::U16),
                       type);
  }
  const Val size = unary(ScalarOp::Abs, x);
  // Beside 0.5, a float32's last place is a subnormal float16's.
  const Val subnormal = bitsOf(size + 0.5) - bitsOf(size.like(0.5));
  const Val finite = select(size < 0x1p-14, subnormal, roundAway(bitsOf(size) - ((127 - 15) << 23), 13));
  const Val rounded = select(size < 65536, finite, select(isNumber, bits.like(0x7c00), bits.like(0x7e00)));
  return reinterpret(convert(rounded | masked(bits >> 16, 0x8000), DType::U16), type);
}

Val cast(Val x, DType type) {
  if (x.type().element == type) return x;
  const Instruction& source = (*x.writer)[x];
  if (source.op == Op::Arithmetic && source.function == ScalarOp::Cast && source.immediate == kExact)
    return cast({x.writer, source.operands[0]}, type);
  if (isStorageOnly(x.type().element)) return cast(widenHalf(x), type);
  if (isStorageOnly(type)) return narrowToHalf(convert(x, DType::F32), type);
  return type == DType::Bool ? !equal(x, 0) : convert(x, type);
}

bool isKnownNumber(Val x) {
  const Instruction& source = (*x.writer)[x];
  const double value = Scalar{source.type.element, static_cast<uint64_t>(source.immediate)}.real();
  return source.op == Op::Constant && value == value;  // NOLINT(misc-redundant-expression): false for NaN.
}

Val floatExtreme(ScalarOp function, Val a, Val b) {
  if (isSingleWith(&Target::hasFloatExtremes, a)) return binary(function, a, b);
  if (isKnownNumber(a)) std::swap(a, b);
  const Val chosen = select(function == ScalarOp::Min ? b < a : a < b, b, a);
  return isKnownNumber(b) ? chosen : select(equal(b, b), chosen, b);
}

Val integerDivision(ScalarOp function, Val a, Val b) {
  const Val byZero = equal(b, 0);
  if (!isSigned(a.type().element)) return select(byZero, a.like(0), binary(function, a, select(byZero, b.like(1), b)));
  const Val byMinusOne = equal(b, -1);
  const Val plain = binary(function, a, select(byZero | byMinusOne, b.like(1), b));
  return select(byZero, a.like(0),
                function == ScalarOp::Div ? select(byMinusOne, unary(ScalarOp::Neg, a), plain) : plain);
}

/// A float's size, as a whole number and the biased exponent of its last place.
struct Decomposed {
  Val significand;
  Val exponent;
};

Decomposed decomposed(Val size) {
  const bool isSingle = size.type().element == DType::F32;
  const int fractionBits = isSingle ? 23 : 52;
  const Val bits = reinterpret(size, isSingle ? DType::U32 : DType::U64);
  const Val exponent = binary(ScalarOp::Max, bits >> fractionBits, bits.like(1));
  return {bits - ((exponent - 1) << fractionBits), convert(exponent, DType::I32)};
}

/// Long division of the significands, by as many bits a turn as their words have room for.
Val floatRemainder(Val dividend, Val divisor) {
  const DType type = dividend.type().element;
  const int bitsPerTurn = type == DType::F32 ? 8 : 11;
  Writer& writer = *dividend.writer;
  const Val a = unary(ScalarOp::Abs, dividend);
  const Val b = unary(ScalarOp::Abs, divisor);
  const Decomposed top = decomposed(a);
  const Decomposed bottom = decomposed(b);
  const Val modulus = binary(ScalarOp::Max, bottom.significand, bottom.significand.like(1));
  const Val divides = (b <= a) & (a < HUGE_VAL) & (b.like(0) < b);
  const Val gap = select(divides, top.exponent - bottom.exponent, top.exponent.like(0));
  const Val widestGap = reduceLanes(gap, [](Val x, Val y) { return binary(ScalarOp::Max, x, y); });

  const Val bitsLeft = writer.variable(gap);
  const Val rest = writer.variable(splat(top.significand, gap.type().lanes));
  writer.repeat(widestGap / widestGap.like(bitsPerTurn) + 1, [&](Val) {
    const Val bits = binary(ScalarOp::Min, writer.get(bitsLeft), gap.like(bitsPerTurn));
    const Val shifted = binary(ScalarOp::ShiftLeft, writer.get(rest), convert(bits, modulus.type().element));
    writer.set(rest, binary(ScalarOp::Rem, shifted, modulus));
    writer.set(bitsLeft, writer.get(bitsLeft) - bits);
  });
  const Val lastPlace = b / convert(modulus, type);
  const Val size = convert(writer.get(rest), type) * lastPlace;
  return select(divides, select(dividend < 0, unary(ScalarOp::Neg, size), size),
                select(a < b, dividend, dividend.like(NAN)));
}

Val shift(ScalarOp function, Val a, Val b) {
  const auto width = static_cast<double>(8 * byteSize(a.type().element));
  return select(b < width, binary(function, a, b & b.like(width - 1)), a.like(0));
}

/// With such a divisor, a quotient whose remainder underflows rounds to 0 anyway.
bool isModerate(double divisor) { return divisor > 0x1p-60 && divisor < 0x1p60; }

bool dividesByProducts(Val x, double divisor) {
  return isModerate(divisor) && isSingleWith(&Target::fusesMultiplyAdds, x);
}

/// One correction gives the bits of a division (Brisebarre, Muller and Raina, 2004), and NaN for an infinity.
Val finiteQuotient(Val x, double divisor) {
  const auto multiplyAdd = [&](Val a, double b, Val c) {
    return x.writer->pure(Op::MultiplyAdd, x.type(), {a, splat(x.like(b), x.type().lanes), c});
  };
  const float inverse = 1 / static_cast<float>(divisor);
  const Val rough = x * inverse;
  return multiplyAdd(multiplyAdd(rough, divisor, unary(ScalarOp::Neg, x)), -inverse, rough);
}

std::vector<int> lanesFrom(int first, int count) {
  std::vector<int> pattern(count);
  for (int& lane : pattern) lane = first++;
  return pattern;
}

}  // namespace

Val apply(ScalarOp function, const Vals& operands, DType result) {
  const Val a = operands.front();
  const Val b = operands.back();
  const bool onFloats = isFloat(b.type().element);
  switch (function) {
    case ScalarOp::Cast: return cast(a, result);
    case ScalarOp::Reinterpret: return reinterpret(a, result);
    case ScalarOp::Sin: return sine(a);
    case ScalarOp::Cos: return cosine(a);
    case ScalarOp::Atan: return arcTangent(a);
    case ScalarOp::Exp: return exponential(a);
    case ScalarOp::Log: return logarithm(a);
    case ScalarOp::Pow: return power(a, b);
    case ScalarOp::Erf: return errorFunction(a);
    case ScalarOp::Tanh: return hyperbolicTangent(a);
    case ScalarOp::Min:
    case ScalarOp::Max: return onFloats ? floatExtreme(function, a, b) : binary(function, a, b);
    case ScalarOp::Div: return onFloats ? a / b : integerDivision(function, a, b);
    case ScalarOp::Rem: return onFloats ? floatRemainder(a, b) : integerDivision(function, a, b);
    case ScalarOp::ShiftLeft:
    case ScalarOp::ShiftRight: return shift(function, a, b);
    default: return a.writer->arithmetic(function, operands, result);
  }
}

Val approximate(ScalarOp function, const Vals& operands, DType result) {
  const Val a = operands.front();
  const Val b = operands.back();
  if (function == ScalarOp::Exp && isSingleWith(&Target::hasApproximations, a)) return exponentialOfNonPositive(a);
  if (function != ScalarOp::Div || result != DType::F32) return apply(function, operands, result);
  return a * (b.isVector() ? reciprocal(b) : b.like(1) / b);
}

Val roundedQuotient(Val x, double divisor) {
  if (!dividesByProducts(x, divisor)) return unary(ScalarOp::Round, x / x.like(divisor));
  const Val exact = finiteQuotient(x, divisor);
  return unary(ScalarOp::Round, select(equal(exact, exact), exact, x * (1 / static_cast<float>(divisor))));
}

Val quantisedToByte(Val x, double divisor, int zero) {
  if (!isModerate(divisor)) return quantisedToByte(x / x.like(divisor), 1, zero);
  const Val low = x.like(-zero * divisor);
  const Val high = x.like((UINT8_MAX - zero) * divisor);
  // A NaN gives 0, as in any cast.
  x = select(low < x, x, low);
  x = select(x < high, x, high);
  if (divisor != 1) x = dividesByProducts(x, divisor) ? finiteQuotient(x, divisor) : x / x.like(divisor);
  // Beside this the last place is 1, so the sum rounds. Only an even number can join it without moving a tie.
  constexpr float kShifter = 0x1.8p23F;
  const Val code =
      reinterpret(x + (double{kShifter} + (zero & ~1)), DType::I32) + ((zero & 1) - std::bit_cast<int32_t>(kShifter));
  return x.writer->arithmetic(ScalarOp::Cast, {code}, DType::U8, kExact);
}

Val narrow(Val x, DType type) {
  if (x.type().element == type) return x;
  if (x.writer->target().narrowsWithSaturation) return x.writer->pure(Op::Narrow, {type, x.type().lanes}, {x});
  const double largest = largestFinite(type);
  return cast(floatExtreme(ScalarOp::Min, floatExtreme(ScalarOp::Max, x, x.like(-largest)), x.like(largest)), type);
}

Val reduceLanes(Val vector, const std::function<Val(Val, Val)>& combine) {
  Writer& writer = *vector.writer;
  for (int half = vector.type().lanes / 2; half > 0; half /= 2) {
    const Val low = writer.shuffle(vector, vector, lanesFrom(0, half));
    vector = combine(low, writer.shuffle(vector, vector, lanesFrom(half, half)));
  }
  return vector;
}

Vals woven(const Vals& strands) {
  const int count = static_cast<int>(strands.size());
  const int lanes = strands[0].type().lanes;
  return mapped(counting(count), [&](int number) {
    Val result = strands[0];
    for (int strand = 1; strand < count; ++strand) {
      std::vector<int> pattern(lanes);
      for (int lane = 0; lane < lanes; ++lane) {
        const auto [position, from] = std::div((number * lanes) + lane, count);
        pattern[lane] = from == strand ? lanes + position : strand == 1 ? position : lane;
      }
      result = result.writer->shuffle(result, strands[strand], pattern);
    }
    return result;
  });
}

Val reduceEach(Vals vectors, const std::function<Val(Val, Val)>& combine) {
  const int lanes = static_cast<int>(vectors.size());
  // Each round joins two vectors, and takes the lanes with this bit set from the second.
  for (int bit = 1; bit < lanes; bit *= 2) {
    std::vector<int> kept = lanesFrom(0, lanes);
    std::vector<int> crossed = kept;
    for (int lane = 0; lane < lanes; ++lane) {
      kept[lane] = (lane & bit) != 0 ? lanes + lane : lane;
      crossed[lane] = kept[lane] ^ bit;
    }
    for (size_t k = 0; k < vectors.size() / 2; ++k) {
      const Val a = vectors[2 * k];
      const Val b = vectors[(2 * k) + 1];
      const Val own = a.writer->shuffle(a, b, kept);
      vectors[k] = combine(own, a.writer->shuffle(a, b, crossed));
    }
    vectors.resize(vectors.size() / 2);
  }
  return vectors[0];
}

Vals transposed(Vals rows) {
  const int lanes = static_cast<int>(rows.size());
  // Each round swaps one bit of the row number with the same bit of the lane number.
  for (int bit = 1; bit < lanes; bit *= 2) {
    std::vector<int> upper = lanesFrom(0, lanes);
    std::vector<int> lower = upper;
    for (int lane = 0; lane < lanes; ++lane) {
      upper[lane] = (lane & bit) != 0 ? lanes + lane - bit : lane;
      lower[lane] = upper[lane] + bit;
    }
    for (int row = 0; row < lanes; ++row) {
      if ((row & bit) != 0) continue;
      const Val a = rows[row];
      const Val b = rows[row + bit];
      rows[row] = a.writer->shuffle(a, b, upper);
      rows[row + bit] = a.writer->shuffle(a, b, lower);
    }
  }
  return rows;
}

}  // namespace ingot::kernel
