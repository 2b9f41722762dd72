#include "compiler/precision/weight_codes.hpp"

#include <bit>
#include <cmath>

#include "compiler/schedule/packing.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using Kind = WeightForm::Kind;
using Floats = std::span<const float>;

constexpr int kFloatBias = 127;
constexpr int kFloatFractionBits = 23;
constexpr int kHalfBias = 15;
constexpr int kHalfFractionBits = 10;

DType codeTypeOf(const WeightForm& form) {
  switch (form.kind) {
    case Kind::Int8: return form.affine ? DType::U8 : DType::I8;
    case Kind::Int4: return DType::U4;
    case Kind::Mxfp8: return DType::F8E4M3FN;
    case Kind::Mxfp4: return DType::F4E2M1;
    default: return DType::U2;
  }
}

/// Symmetric codes of fewer than 8 bits are unsigned, and this one stands for 0.
int zeroCodeOf(DType type) { return type == DType::U4 ? 8 : type == DType::U2 ? 1 : 0; }

/// A narrow float is decoded by moving its bits into a float16. The scale makes up for that type's larger bias.
int missingExponentOf(DType type) { return kHalfBias - narrowFloat(type).bias; }

float largestSize(Floats weights) {
  float largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::abs(weight));
  return largest;
}

/// The next value of the type, away from 0.
float roundedOutward(DType type, float value) {
  Scalar rounded = Scalar::ofReal(type, value);
  if (std::abs(rounded.real()) < std::abs(value)) ++rounded.bits;
  return static_cast<float>(rounded.real());
}

/// To the nearest, and ties to even, for small values. Baseline x86 has no instruction for that.
int rounded(float value) {
  constexpr float kWholeNumbersOnly = 0x1.8p23F;
  return static_cast<int>((value + kWholeNumbersOnly) - kWholeNumbersOnly);
}

/// Encodes one block of weights.
struct BlockEncoder {
  Floats weights;
  std::span<uint8_t> codes;
  DType codeType;
  DType scaleType;
  double scale = 0;
  double offset = 0;

  void symmetric() {
    const int zero = zeroCodeOf(codeType);
    const float step =
        roundedOutward(scaleType, largestSize(weights) / static_cast<float>(rangeOf(codeType).hi - zero));
    quantize(step, 0, zero, static_cast<int>(rangeOf(codeType).lo));
  }

  void affine() {
    const auto [least, greatest] = std::ranges::minmax(weights);
    const auto start = static_cast<float>(Scalar::ofReal(scaleType, least).real());
    const auto levels = static_cast<float>(rangeOf(codeType).hi);
    quantize(roundedOutward(scaleType, std::max((greatest / levels) - (start / levels), 0.0F)), start, 0, 0);
  }

  void quantize(float step, float start, int zero, int lowest) {
    scale = step;
    offset = start;
    const auto lo = static_cast<float>(lowest - zero);
    const auto hi = static_cast<float>(rangeOf(codeType).hi - zero);
    for (size_t k = 0; k < weights.size(); ++k)
      codes[k] = zero + (step > 0 ? rounded(std::clamp((weights[k] - start) / step, lo, hi)) : 0);
  }

  /// As the OCP Microscaling Formats specification has it: the scale is the power of two that gives the largest
  /// weight the format's largest exponent, and what still lies beyond the format saturates.
  void microscaled() {
    const NarrowFloat& format = narrowFloat(codeType);
    const int missing = missingExponentOf(codeType);
    const int topExponent = (format.largest >> format.fractionBits) - format.bias;
    const int leastExponent = 1 - format.bias;
    const float largest = largestSize(weights);
    const int exponent = std::clamp((largest > 0 ? std::ilogb(largest) : -kFloatBias) - topExponent, 1 - kFloatBias,
                                    kFloatBias - missing);
    scale = kFloatBias + exponent + missing;
    const float inverse = std::ldexp(1.0F, -exponent);
    const int signBit = 1 << (bitWidth(codeType) - 1);
    for (size_t k = 0; k < weights.size(); ++k) {
      const float size = std::abs(weights[k]) * inverse;
      const int own = std::max((std::bit_cast<int32_t>(size) >> kFloatFractionBits) - kFloatBias, leastExponent);
      const auto perUnit = std::bit_cast<float>((kFloatBias + format.fractionBits - own) << kFloatFractionBits);
      const int code = ((own - leastExponent) << format.fractionBits) + rounded(size * perUnit);
      codes[k] = std::min<int>(code, format.largest) | (weights[k] < 0 ? signBit : 0);
    }
  }

  /// Small weights become 0, and the rest their mean size. Weights that are ternary already stay as they are.
  void ternary() {
    constexpr double kThresholdOverMean = 0.7;
    double total = 0;
    for (const float weight : weights) total += std::abs(weight);
    const double threshold = kThresholdOverMean * total / static_cast<double>(weights.size());
    double kept = 0;
    for (size_t k = 0; k < weights.size(); ++k) {
      const int sign = std::abs(weights[k]) <= threshold ? 0 : weights[k] < 0 ? -1 : 1;
      codes[k] = zeroCodeOf(codeType) + sign;
      scale += sign * static_cast<double>(weights[k]);
      kept += sign * sign;
    }
    scale /= std::max(kept, 1.0);
  }
};

class Decoder {
 public:
  explicit Decoder(Builder& builder) : builder_(builder) {}

  Value valueOf(Value codes, bool isSymmetric) {
    const DType type = codes.dtype();
    if (!isNarrow(type)) return builder_.cast(codes, DType::F32);
    const Value bits = as(codes, DType::U8);
    if (isFloat(type)) return floatOf(bits, type);
    const Value number = builder_.cast(bits, DType::F32);
    return isSymmetric ? with(ScalarOp::Sub, number, zeroCodeOf(type)) : number;
  }

  Value scaleOf(Value scales) {
    if (scales.dtype() != DType::U8) return builder_.cast(scales, DType::F32);
    return as(with(ScalarOp::ShiftLeft, builder_.cast(scales, DType::U32), kFloatFractionBits), DType::F32);
  }

 private:
  Value floatOf(Value bits, DType type) {
    const auto width = static_cast<int>(bitWidth(type));
    const int signBit = 1 << (width - 1);
    const Value wide = builder_.cast(bits, DType::U16);
    const Value sign = with(ScalarOp::ShiftLeft, with(ScalarOp::And, wide, signBit), 16 - width);
    const Value size = with(ScalarOp::ShiftLeft, with(ScalarOp::And, wide, signBit - 1),
                            kHalfFractionBits - narrowFloat(type).fractionBits);
    return builder_.cast(as(builder_.map(ScalarOp::Or, {sign, size}), DType::F16), DType::F32);
  }

  Value with(ScalarOp function, Value x, int number) {
    return builder_.map(function, {x, builder_.scalar(x.dtype(), number)});
  }
  Value as(Value x, DType type) { return builder_.add(op::Map{ScalarOp::Reinterpret}, {x}, {type, x.shape()}); }

  Builder& builder_;
};

}  // namespace

WeightCodes WeightCodes::encode(const Tensor& matrix, const WeightForm& form) {
  if (form.kind == Kind::F16 || form.kind == Kind::Bf16)
    return {converted(matrix, form.kind == Kind::F16 ? DType::F16 : DType::BF16)};
  const Floats weights = elementsOf<float>(matrix);
  const int64_t lines = matrix.shape()[0];
  const int64_t depth = matrix.shape()[1];
  const int64_t block = form.block == 0 ? depth : std::min(form.block, depth);
  const int64_t blocks = divideUp(depth, block);
  const DType codeType = codeTypeOf(form);
  const DType scaleType = isFloat(codeType) ? DType::U8 : form.block == 0 ? DType::F32 : DType::BF16;
  WeightCodes result{Tensor(codeType, matrix.shape()), Tensor(scaleType, {lines, blocks}), {}, block};
  if (form.affine) result.offsets = Tensor(scaleType, {lines, blocks});
  const auto method = isFloat(codeType)            ? &BlockEncoder::microscaled
                      : form.kind == Kind::Ternary ? &BlockEncoder::ternary
                      : form.affine                ? &BlockEncoder::affine
                                                   : &BlockEncoder::symmetric;
  const std::span<uint8_t> codes = elementsOf<uint8_t>(result.codes);
  const auto encodeBlock = [&](int64_t k) {
    const int64_t first = (k / blocks * depth) + (k % blocks * block);
    const int64_t count = std::min(block, depth - (k % blocks * block));
    BlockEncoder encoder{weights.subspan(first, count), codes.subspan(first, count), codeType, scaleType};
    if (!std::ranges::all_of(encoder.weights, [](float weight) { return std::isfinite(weight); }))
      throw UserError(text("its weights are not all finite, so they cannot be ", form), "give it f32 or f16 in a plan");
    (encoder.*method)();
    result.scales->set(k, Scalar::ofReal(scaleType, encoder.scale));
    if (result.offsets) result.offsets->set(k, Scalar::ofReal(scaleType, encoder.offset));
  };
  inParallel(lines * blocks, block, [&](int64_t first, int64_t end) {
    for (int64_t k = first; k < end; ++k) encodeBlock(k);
  });
  return result;
}

Value WeightCodes::decode(Builder& builder, const Fetch& fetch, bool scaled) const {
  Decoder decoder(builder);
  Value weights = decoder.valueOf(fetch(codes, 1), !offsets);
  if (scales && scaled) weights = builder.map(ScalarOp::Mul, {weights, decoder.scaleOf(fetch(*scales, block))});
  return offsets ? builder.map(ScalarOp::Add, {weights, decoder.scaleOf(fetch(*offsets, block))}) : weights;
}

ColumnStatistics ColumnStatistics::standardise(Tensor& matrix) {
  const int64_t lines = matrix.shape()[0];
  const int64_t depth = matrix.shape()[1];
  const std::span<float> elements = elementsOf<float>(matrix);
  const auto forElements = [&](const auto& visit) {
    inParallel(depth, lines, [&](int64_t first, int64_t end) {
      for (int64_t line = 0; line < lines; ++line) {
        for (int64_t k = first; k < end; ++k) visit(k, elements[(line * depth) + k]);
      }
    });
  };
  std::vector<double> means(depth);
  std::vector<double> squares(depth);
  const double share = 1 / static_cast<double>(lines);
  forElements([&](int64_t k, float element) { means[k] += element * share; });
  forElements([&](int64_t k, float element) { squares[k] += (element - means[k]) * (element - means[k]) * share; });
  ColumnStatistics columns{Tensor(DType::F32, {1, depth}), Tensor(DType::F32, {1, depth})};
  const std::span<float> spreads = elementsOf<float>(columns.spreads);
  const std::span<float> centres = elementsOf<float>(columns.means);
  std::ranges::copy(means, centres.begin());
  std::ranges::transform(squares, spreads.begin(), [](double square) { return std::sqrt(square); });
  forElements([&](int64_t k, float& element) { element = spreads[k] == 0 ? 0 : (element - centres[k]) / spreads[k]; });
  return columns;
}

SparseCodes SparseCodes::of(const WeightCodes& ternary) {
  const int64_t lines = ternary.codes.shape()[0];
  const int64_t depth = ternary.codes.shape()[1];
  const int zero = zeroCodeOf(ternary.codes.type());
  const auto lineAt = [&](int64_t line) { return elementsOf<uint8_t>(ternary.codes).subspan(line * depth, depth); };
  int64_t most = 1;
  for (int64_t line = 0; line < lines; ++line) most = std::max(most, depth - std::ranges::count(lineAt(line), zero));
  const DType stepType = depth <= UINT16_MAX ? DType::U16 : DType::I32;
  SparseCodes sparse{Tensor(stepType, {lines, most}), Tensor(DType::I8, {lines, most})};
  for (int64_t line = 0; line < lines; ++line) {
    const std::span<const uint8_t> codes = lineAt(line);
    for (int64_t step = 0, next = line * most; step < depth; ++step) {
      if (codes[step] == zero) continue;
      sparse.steps.set(next, {stepType, static_cast<uint64_t>(step)});
      elementsOf<int8_t>(sparse.signs)[next++] = static_cast<int8_t>(codes[step] - zero);
    }
  }
  return sparse;
}

}  // namespace ingot
