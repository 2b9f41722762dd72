#include "codegen/ir/transcendental.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <ranges>

#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

struct FloatFormat {
  DType bits;
  int fractionBits;
  int bias;
  /// How many terms the series for log needs.
  int logTerms;
  /// ln 2 as a part with few bits, whose multiples are exact, and the rest.
  double ln2High;
  double ln2Low;
};

FloatFormat formatOf(Val x) {
  if (x.type().element == DType::F32) return {DType::I32, 23, 127, 5, 0.693359375, -2.12194440054690583e-4};
  return {DType::I64, 52, 1023, 11, 0x1.62e42feep-1, 1.90821492927058770002e-10};
}

/// Coefficients run from the constant term up.
Val polynomial(Val x, const std::vector<double>& coefficients) {
  Val sum = x.like(coefficients.back());
  for (const double coefficient : coefficients | std::views::reverse | std::views::drop(1)) sum = sum * x + coefficient;
  return sum;
}

/// Each of these is one instruction, and lets NaN through.
Val atLeast(Val x, double bound) {
  return isSingleWith(&Target::hasFloatExtremes, x) ? binary(ScalarOp::Max, x, x.like(bound))
                                                    : select(x < bound, x.like(bound), x);
}
Val atMost(Val x, double bound) {
  return isSingleWith(&Target::hasFloatExtremes, x) ? binary(ScalarOp::Min, x, x.like(bound))
                                                    : select(x.like(bound) < x, x.like(bound), x);
}

/// For exp on [-ln 2 / 2, ln 2 / 2]. Those for float32 are fitted for the least relative error, which is 4e-9.
std::vector<double> exponentialSeries(DType type) {
  if (type == DType::F32) return {1, 1, 0.49999994, 0.166665211, 0.041668389, 0.00836874545, 0.00138145406};
  std::vector<double> taylor = {1};
  for (int k = 1; k < 14; ++k) taylor.push_back(taylor.back() / k);
  return taylor;
}

struct Scaled {
  Val mantissa;
  Val exponent;
};

/// exp(x) * factor = mantissa * 2^n. The low bits of the exponent are n + offset, and the others are to be shifted out.
Scaled splitExponential(Val x, int offset, double factor = 1) {
  const FloatFormat format = formatOf(x);
  // Adding this pushes the fraction out of the float, and leaves the nearest integer in its low bits.
  const Val shifter = x.like(std::ldexp(1.5, format.fractionBits) + offset);
  const Val shifted = x * std::numbers::log2e + shifter;
  const bool mayCancel = x.writer->target().reassociates;
  const Val doublings = mayCancel ? unary(ScalarOp::Round, x * std::numbers::log2e) : shifted - shifter;
  const Val rest = (x + doublings * -format.ln2High) + doublings * -format.ln2Low;
  return {polynomial(rest, mapped(exponentialSeries(x.type().element), [&](double term) { return term * factor; })),
          reinterpret(mayCancel ? doublings + shifter : shifted, format.bits)};
}

/// Takes the exponent plus the bias.
Val timesPowerOfTwo(Val x, Val biased) { return x * reinterpret(biased << formatOf(x).fractionBits, x.type().element); }

/// Takes the exponent plus twice the bias. Two factors reach the results that are out of one's range.
Val timesAnyPowerOfTwo(Val x, Val biased) {
  return timesPowerOfTwo(timesPowerOfTwo(x, biased >> 1), biased - (biased >> 1));
}

/// x P(x^2) / Q(x^2) for a function that rises from -1 to 1, and is those to float32 precision beyond the limit.
Val oddSaturating(Val x, double limit, const std::vector<double>& p, const std::vector<double>& q) {
  const Val clamped = atMost(atLeast(x, -limit), limit);
  const Val square = clamped * clamped;
  const Val above = clamped * polynomial(square, p);
  const Val below = polynomial(square, q);
  return atMost(atLeast(isSingleWith(&Target::hasApproximations, x) ? above * reciprocal(below) : above / below, -1),
                1);
}

/// x = (quarters + fraction) * pi/2, with the fraction in [-1/2, 1/2] and the quarters right modulo 4.
struct ReducedAngle {
  Val quarters;
  Val fraction;
};

/// The bits of 2/pi, 24 at a time.
constexpr std::array kTwoOverPi = {0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041,
                                   0xfe5163, 0xabdebb, 0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c,
                                   0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5, 0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41,
                                   0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde, 0x05980f,
                                   0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d,
                                   0x7527ba, 0xc7ebe5, 0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08};
/// How many of those matter for an angle that has 24 bits and is below 2^128, or has 53 and is below 2^78.
constexpr size_t kDigitsNeeded = 8;

/// Scales a huge float64 down by as many digits of 2/pi as would give it only whole circles, and drops those digits.
void skipWholeCircles(Val& x, Vals& digits) {
  for (int count = 32; count > 0; count /= 2) {
    const Val isSmall = unary(ScalarOp::Abs, x) < std::ldexp(1, 54 + (24 * count));
    x = select(isSmall, x, x * std::ldexp(1, -24 * count));
    for (size_t k = 0; k < kDigitsNeeded + count - 1 && k + count < digits.size(); ++k)
      digits[k] = select(isSmall, digits[k], digits[k + count]);
  }
}

/// Payne and Hanek's reduction: each product with 24 bits of 2/pi is exact, so its whole circles can be dropped.
ReducedAngle reduceAngle(Val x) {
  const bool isSingle = x.type().element == DType::F32;
  Vals parts = {convert(x, DType::F64)};
  Vals digits;
  for (const int digit : kTwoOverPi | std::views::take(isSingle ? 0 : kTwoOverPi.size()))
    digits.push_back(x.like(digit));
  if (!isSingle) {
    skipWholeCircles(x, digits);
    const Val bits = reinterpret(x, DType::I64);
    const Val high = reinterpret(bits & bits.like(-(1 << 26)), DType::F64);
    parts = {high, x - high};
  }
  ReducedAngle reduced{parts[0].like(0), parts[0].like(0)};
  for (size_t k = 0; k < kDigitsNeeded; ++k) {
    const double unit = std::ldexp(1, (-24 * static_cast<int>(k + 1)) - 2);
    const Val digit = isSingle ? parts[0].like(kTwoOverPi[k] * unit) : digits[k] * unit;
    for (const Val part : parts) {
      const Val circles = part * digit;
      const Val sum = (circles - unary(ScalarOp::Round, circles)) * 4 + reduced.fraction;
      const Val whole = unary(ScalarOp::Round, sum);
      reduced = {reduced.quarters + whole, sum - whole};
    }
  }
  return reduced;
}

/// The same for a float32 below 2^20, whose product with the first digit is exact and has no whole circles to spare.
ReducedAngle reduceSmallAngle(Val x) {
  const Val wide = convert(x, DType::F64);
  const Val high = wide * std::ldexp(kTwoOverPi[0], -24);
  const Val low =
      wide * (std::ldexp(kTwoOverPi[1], -48) + std::ldexp(kTwoOverPi[2], -72) + std::ldexp(kTwoOverPi[3], -96));
  const Val quarters = unary(ScalarOp::Round, high + low);
  return {quarters, (high - quarters) + low};
}

/// The same for a float32 without float64. The significand meets the 96 bits of 2/pi that give neither whole circles
/// nor too little to matter, and the top of their product is the angle in circles.
ReducedAngle reduceAngleInIntegers(Val x) {
  const Val bits = reinterpret(x, DType::U32);
  const Val exponent = (bits >> 23) & bits.like(0xff);
  const Val significand = convert((bits & bits.like(0x7fffff)) | bits.like(0x800000), DType::U64);
  // After a word of zeros, the first bit that counts is this one.
  const Val first = binary(ScalarOp::Max, exponent, bits.like(120)) - 120;
  const auto wordOf = [](int number) {
    uint64_t word = 0;
    for (int bit = 32 * (number - 1); number > 0 && bit < 32 * number; ++bit)
      word = (word << 1) | ((kTwoOverPi[bit / 24] >> (23 - (bit % 24))) & 1);
    return static_cast<double>(word);
  };
  const auto wordAt = [&](int offset) {
    Val word = bits.like(wordOf(offset));
    for (int skipped = 1; skipped <= 4; ++skipped)
      word = select(first < 32 * skipped, word, bits.like(wordOf(offset + skipped)));
    return convert(word, DType::U64);
  };
  const auto productAt = [&](int offset) {
    const Val window = binary(ScalarOp::ShiftLeft, (wordAt(offset) << 32) | wordAt(offset + 1),
                              convert(first & first.like(31), DType::U64));
    return significand * (window >> 32);
  };
  const Val circles = (productAt(0) << 32) + productAt(1) + (productAt(2) >> 32);
  const Val quarters = convert((circles + 0x1p61) >> 62, DType::F32);
  const Val fraction = convert(reinterpret(circles << 2, DType::I64), DType::F32) * 0x1p-64;
  const Val isReduced = unary(ScalarOp::Abs, x) < 0.75;
  const auto signedLikeX = [&](Val size) { return select(x < 0, unary(ScalarOp::Neg, size), size); };
  return {select(isReduced, x.like(0), signedLikeX(quarters)),
          select(exponent < 0xff, signedLikeX(fraction), x.like(NAN))};
}

/// A core takes the long way only for the vectors that need it.
ReducedAngle reduceAnyAngle(Val x) {
  Writer& writer = *x.writer;
  if (x.type().element != DType::F32) return reduceAngle(x);
  if (writer.target().doubles != Doubles::Usual) return reduceAngleInIntegers(x);
  const ReducedAngle small = reduceSmallAngle(x);
  const Val quarters = writer.variable(small.quarters);
  const Val fraction = writer.variable(small.fraction);
  const Val isSmall = unary(ScalarOp::Abs, x) < 0x1p20;
  writer.branch(any(!isSmall), [&] {
    // Through a variable, so that the writer does not lift the work out of the branch.
    const ReducedAngle large = reduceAngle(writer.get(writer.variable(x)));
    writer.set(quarters, select(isSmall, small.quarters, large.quarters));
    writer.set(fraction, select(isSmall, small.fraction, large.fraction));
  });
  return {writer.get(quarters), writer.get(fraction)};
}

/// sin(x + quarters * pi/2).
Val shiftedSine(Val x, int quarters) {
  const DType type = x.type().element;
  const ReducedAngle reduced = reduceAnyAngle(x);
  Val angle = convert(reduced.fraction * (std::numbers::pi / 2), type);
  // Integers would lose the last digits of a tiny one.
  if (reduced.fraction.type().element == DType::F32) angle = select(unary(ScalarOp::Abs, x) < 0.75, x, angle);
  std::vector<double> odd = {1};
  std::vector<double> even = {1};
  for (int k = 2; k < (type == DType::F32 ? 12 : 20); k += 2) {
    even.push_back(-even.back() / (k * (k - 1)));
    odd.push_back(-odd.back() / (k * (k + 1)));
  }
  const Val quadrant = convert(reduced.quarters, DType::I32) + quarters;
  const Val sinePart = angle * polynomial(angle * angle, odd);
  const Val cosinePart = polynomial(angle * angle, even);
  const Val size = select(equal(quadrant & quadrant.like(1), 0), sinePart, cosinePart);
  return select(equal(quadrant & quadrant.like(2), 0), size, unary(ScalarOp::Neg, size));
}

/// x = mantissa * 2^exponent, both floats, with the mantissa in [sqrt(1/2), sqrt(2)). Its logarithm is then twice the
/// inverse hyperbolic tangent of (m - 1) / (m + 1).
Scaled normalised(Val x) {
  const FloatFormat format = formatOf(x);
  const DType type = x.type().element;
  const Val subnormal = x < std::ldexp(1, 1 - format.bias);
  const Val bits = reinterpret(select(subnormal, x * std::ldexp(1, format.fractionBits), x), format.bits);
  const Val exponent = (bits - reinterpret(x.like(std::numbers::sqrt2 / 2), format.bits)) >> format.fractionBits;
  return {reinterpret(bits - (exponent << format.fractionBits), type),
          convert(convert(exponent, DType::I32), type) - select(subnormal, x.like(format.fractionBits), x.like(0))};
}

/// A float32's first 12 bits. The product of two such is exact.
Val upperHalf(Val x) {
  const Val bits = reinterpret(x, DType::U32);
  return reinterpret(bits & bits.like(0xfffff000), DType::F32);
}

/// size^y without float64: the logarithm and its product with y each have a high part, which is exact, and a low one.
Val powerInPairs(Val size, Val y) {
  const FloatFormat format = formatOf(size);
  const auto [m, doublings] = normalised(size);
  const Val s = (m - 1) / (m + 1);
  const Val sHigh = upperHalf(s);
  const Val belowHigh = upperHalf(m + 1);
  const Val sLow = (((m - 1) - sHigh * belowHigh) - sHigh * (m - (belowHigh - 1))) / (m + 1);
  const Val tail = s * s * s * polynomial(s * s, {2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13});
  const Val small = (sLow * 2 + tail) + doublings * format.ln2Low;
  const Val logHigh = upperHalf(doublings * format.ln2High + (sHigh * 2 + small));
  const Val logLow = ((doublings * format.ln2High - logHigh) + sHigh * 2) + small;

  const Val high = upperHalf(y) * logHigh;
  const Val low = (y - upperHalf(y)) * logHigh + y * logLow;
  const Val scale = unary(ScalarOp::Round, (high + low) * std::numbers::log2e);
  const Val restHigh = high - scale * format.ln2High;
  const Val restLow = low - scale * format.ln2Low;
  const Val rest = restHigh + restLow;
  const Val coarse = unary(ScalarOp::Round, rest * 0x1p10) * 0x1p-10;
  const Val curve =
      rest * rest * polynomial(rest, {1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320});
  const Val mantissa = (coarse + 1) + (((restHigh - coarse) + restLow) + curve);
  const Val inRange = timesAnyPowerOfTwo(mantissa, convert(scale, DType::I32) + (2 * format.bias));

  const Val rough = y * logarithm(size);
  const Val beyond = select(equal(rough, rough), select(rough < 0, size.like(0), size.like(HUGE_VAL)), rough);
  return select(equal(rough, rough) & (unary(ScalarOp::Abs, rough) < 110), inRange, beyond);
}

}  // namespace

Val reciprocal(Val x) {
  return isSingleWith(&Target::hasApproximations, x) ? x.writer->pure(Op::Reciprocal, x.type(), {x}) : x.like(1) / x;
}

Val sine(Val x) { return select(equal(x, 0), x, shiftedSine(x, 0)); }
Val cosine(Val x) { return shiftedSine(x, 1); }

Val arcTangent(Val x) {
  // Rotating by 0, pi/4 or pi/2 leaves an angle of at most pi/8 to the series.
  const Val size = unary(ScalarOp::Abs, x);
  const Val isFlat = size < std::numbers::sqrt2 - 1;
  const Val isSteep = x.like(std::numbers::sqrt2 + 1) < size;
  const Val rise = select(isFlat, size, select(isSteep, x.like(-1), size - 1));
  const Val tangent = rise / select(isFlat, x.like(1), select(isSteep, size, size + 1));
  const Val rotation =
      select(isFlat, x.like(0), select(isSteep, x.like(std::numbers::pi / 2), x.like(std::numbers::pi / 4)));
  std::vector<double> series(x.type().element == DType::F32 ? 9 : 21);
  for (size_t k = 0; k < series.size(); ++k) series[k] = (k % 2 == 0 ? 1.0 : -1.0) / static_cast<double>((2 * k) + 1);
  const Val angle = tangent * polynomial(tangent * tangent, series) + rotation;
  return select(x < 0, unary(ScalarOp::Neg, angle), angle);
}

Val exponential(Val x) {
  const FloatFormat format = formatOf(x);
  // An input that gives 0 is replaced, because processors take a slow path to underflow.
  const Val vanishes = x < -(format.bias + format.fractionBits) * std::numbers::ln2;
  const auto [mantissa, exponent] =
      splitExponential(select(vanishes, x.like(0), atMost(x, (format.bias + 2) * std::numbers::ln2)), 2 * format.bias);
  return select(vanishes, x.like(0), timesAnyPowerOfTwo(mantissa, exponent));
}

Val onePlusExponential(Val x) {
  const FloatFormat format = formatOf(x);
  // Below this the sum is 1. At the other bound the power of two is infinite.
  const double least = -(format.fractionBits + 3) * std::numbers::ln2;
  const auto [mantissa, exponent] =
      splitExponential(atMost(atLeast(x, least), (format.bias + 2) * std::numbers::ln2), format.bias - 1, 2);
  return timesPowerOfTwo(mantissa, exponent) + 1;
}

Val exponentialOfNonPositive(Val x) {
  if (x.writer->target().hasApproximations) return x.writer->pure(Op::Exp2, x.type(), {x * std::numbers::log2e});
  const double least = (2 - formatOf(x).bias) * std::numbers::ln2;
  const auto [mantissa, exponent] = splitExponential(atLeast(x, least), formatOf(x).bias);
  return select(x < least, x.like(0), timesPowerOfTwo(mantissa, exponent));
}

Val logarithm(Val x) {
  const FloatFormat format = formatOf(x);
  const auto [m, doublings] = normalised(x);
  const Val s = (m - 1) / (m + 1);
  std::vector<double> series(format.logTerms);
  for (int k = 0; k < format.logTerms; ++k) series[k] = 2.0 / ((2 * k) + 1);
  const Val finite = doublings * format.ln2High + (doublings * format.ln2Low + s * polynomial(s * s, series));
  const Val special = select(equal(x, 0), x.like(-HUGE_VAL), select(x < 0, x.like(NAN), x));
  return select((x.like(0) < x) & (x < HUGE_VAL), finite, special);
}

Val power(Val base, Val exponent) {
  const DType type = base.type().element;
  // The exponential magnifies the logarithm's error, so both are taken in float64, or else in pairs.
  const bool inPairs = type == DType::F32 && base.writer->target().doubles != Doubles::Usual;
  const Val x = inPairs ? base : convert(base, DType::F64);
  const Val y = inPairs ? exponent : convert(exponent, DType::F64);
  const Val size = unary(ScalarOp::Abs, x);
  const Val magnitude =
      select(equal(size, 1), x.like(1), inPairs ? powerInPairs(size, y) : exponential(y * logarithm(size)));
  const auto isWhole = [](Val value) { return equal(unary(ScalarOp::Floor, value), value); };
  const Val odd = isWhole(y) & !isWhole(y * 0.5);
  const Val signedResult =
      select(odd & (reinterpret(x, formatOf(x).bits) < 0), unary(ScalarOp::Neg, magnitude), magnitude);
  const Val undefined = (x < 0) & (size < HUGE_VAL) & !isWhole(y);
  return convert(select(equal(y, 0), x.like(1), select(undefined, x.like(NAN), signedResult)), type);
}

// Both rationals are fitted for the least relative error. The limits lie where the fit has reached 1.

Val errorFunction(Val x) {
  return oddSaturating(x, 4.1, {1.12837915, 0.190407056, 0.0527488058, 0.00376564355, 0.00028488355, 2.05008568e-06},
                       {1, 0.5020766, 0.11410936, 0.0149692696, 0.00116254238, 3.80917416e-05});
}

Val roughErrorFunction(Val x) {
  const Val size = unary(ScalarOp::Abs, x);
  const Val exponent = size * polynomial(size, {-1.62788901, -0.918509363, -0.148665633, 0.0295900455, -0.00294415875});
  const Val positive = reinterpret(x.like(1) - x.writer->pure(Op::Exp2, exponent.type(), {exponent}), DType::U32);
  return reinterpret(positive | (reinterpret(x, DType::U32) & positive.like(0x80000000)), DType::F32);
}

Val hyperbolicTangent(Val x) {
  return oddSaturating(x, 9.5, {0.999999979, 0.133810265, 0.00349558911, 2.06090977e-05, 1.33546809e-08},
                       {1, 0.467143421, 0.025876986, 0.00032856364, 7.77656665e-07});
}

}  // namespace ingot::kernel
