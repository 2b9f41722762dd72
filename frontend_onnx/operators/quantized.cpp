// Processors multiply unsigned bytes by signed ones, so the zero points are moved out of the sum:
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * (sum(a) - depth * za)
// Usually b is constant and zb is 0, which leaves a constant to add. All of it is exact modulo 2^32.
#include "frontend_onnx/operators/quantized.hpp"

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/window.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

constexpr uint8_t kSignBit = 0x80;

bool isByte(const Array& x) { return x.dtype() == DType::U8 || x.dtype() == DType::I8; }

bool isAllZero(const Array& x) {
  const auto tensor = constantOf(x);
  return tensor &&
         std::all_of(tensor->data(), tensor->data() + tensor->bytes(), [](auto b) { return b == std::byte(); });
}

/// The unsigned bytes that `shiftedTo` made these from, if it did.
std::optional<Array> unshifted(const Array& bytes) {
  const auto applies = [](Value value, ScalarOp function) {
    return value.as<op::Map>() && value.as<op::Map>()->function == function;
  };
  if (bytes.dtype() != DType::I8 || !applies(bytes, ScalarOp::Reinterpret)) return std::nullopt;
  const Value flipped = bytes.input(0);
  if (!applies(flipped, ScalarOp::Xor) || splatOf(flipped.input(1)) != Scalar{DType::U8, kSignBit}) return std::nullopt;
  return bytes.with(flipped.input(0));
}

/// Adds 128 to signed bytes, or takes it from unsigned ones.
Array shiftedTo(DType type, const Array& bytes) {
  if (bytes.dtype() == type) return bytes;
  if (const auto original = unshifted(bytes)) return *original;
  const auto known = constantOf(bytes);
  if (!known) return (bytes.reinterpret(DType::U8) ^ kSignBit).reinterpret(type);
  // Weights are too large for the evaluator.
  Tensor shifted(type, known->shape());
  std::transform(known->data(), known->data() + known->bytes(), shifted.data(),
                 [](std::byte b) { return b ^ std::byte{kSignBit}; });
  return bytes.with(bytes.builder().constant(shifted));
}

Codes shiftedTo(DType type, const Codes& codes) {
  if (codes.zero.dtype() != codes.values.dtype()) {
    throw UserError(text("a zero point is ", codes.zero.dtype(), ", and its tensor ", codes.values.dtype()));
  }
  return {shiftedTo(type, codes.values), shiftedTo(type, codes.zero)};
}

/// The int32 sums of signed bytes over axes [first, end), which stay with size 1.
Array sumOfSigned(const Array& bytes, size_t first, size_t end) {
  const auto known = constantOf(bytes);
  if (!known || known->count() == 0) return bytes.cast(DType::I32).sum(counting(first, end));
  const int64_t depth = product(bytes.sizes(first, end)).value();
  const int64_t inner = product(bytes.sizesFrom(end)).value();
  Tensor sums(DType::I32, staticSizes(placed(bytes.shape(), counting(first, end), Shape(end - first, 1))));
  const auto* next = reinterpret_cast<const int8_t*>(known->data());
  for (int64_t start = 0; start < sums.count(); start += inner) {
    uint32_t* row = reinterpret_cast<uint32_t*>(sums.data()) + start;
    for (int64_t step = 0; step < depth; ++step) {
      for (int64_t k = 0; k < inner; ++k) row[k] += static_cast<uint32_t>(*next++);
    }
  }
  return bytes.with(bytes.builder().constant(sums));
}

/// The formula above. The sums are worked out only if their factor may not be 0.
Array withoutZeroPoints(Array sums, const Array& zeroA, const Array& zeroB, Expr depth,
                        const std::function<Array()>& sumOfA, const std::function<Array()>& sumOfB) {
  if (!isAllZero(zeroA)) sums = sums - zeroA.cast(DType::I32) * sumOfB();
  if (!isAllZero(zeroB)) sums = sums - zeroB.cast(DType::I32) * (sumOfA() - zeroA.cast(DType::I32) * depth);
  return sums;
}

Array centered(const Codes& codes) {
  const DType exact = isFloat(codes.values.dtype()) ? DType::F32 : DType::I32;
  const Array values = codes.values.cast(exact);
  return isAllZero(codes.zero) ? values : values - codes.zero.cast(exact).broadcastTo(values.shape());
}

/// Whether a scale or a zero point is the same all along an axis of `x`.
bool isUniform(const Array& parameter, const Array& x, size_t axis) {
  const size_t fromEnd = x.rank() - axis;
  return parameter.rank() < fromEnd || parameter.size(parameter.rank() - fromEnd) == 1;
}

/// Input `k` as bytes, if it was dequantized from them and a sum over `summed` can be scaled afterward.
std::optional<Quantized> dequantizedInput(const Call& call, size_t k, const Axes& summed) {
  constexpr int64_t kLongestExactSum = std::numeric_limits<int32_t>::max() / (255 * 255);
  const auto& known = call.scope().import().dequantized;
  const auto found = known.find(call[k]);
  if (found == known.end()) return std::nullopt;
  const auto& [codes, scale] = found->second;
  const auto isFactor = [&](size_t axis) {
    return isUniform(scale, codes.values, axis) && isUniform(codes.zero, codes.values, axis);
  };
  if (!isByte(codes.values) || codes.zero.dtype() != codes.values.dtype()) return std::nullopt;
  // The second operand sets the depth, and is usually constant.
  if (k == 1 && product(picked(call[k].shape(), summed)).bounds().hi > kLongestExactSum) return std::nullopt;
  return std::ranges::all_of(summed, isFactor) ? std::optional(found->second) : std::nullopt;
}

Quantized transposed(const Quantized& matrix) {
  const auto flip = [](const Array& x) { return x.rank() == 2 ? x.transpose({1, 0}) : x; };
  return {{flip(matrix.codes.values), flip(matrix.codes.zero)}, flip(matrix.scale)};
}

/// What has an element for each of a convolution's filters, ready to broadcast against its result.
Array perOutput(const Array& parameter, size_t rank) { return parameter.flattened().alignedAt(1, rank); }

}  // namespace

Array Quantized::real() const {
  const Codes stored = unshifted(codes.values) ? shiftedTo(DType::U8, codes) : codes;
  return centered(stored).cast(DType::F32) * scale.cast(DType::F32);
}

Array quantize(const Array& quotient, const Array& zero) {
  // Readers undo this shift, so only the unsigned bytes that products want ever reach memory.
  if (zero.dtype() == DType::I8) return shiftedTo(DType::I8, quantize(quotient, shiftedTo(DType::U8, zero)));
  const Interval range = rangeOf(zero.dtype());
  const Array shifted = isAllZero(zero) ? round(quotient) : round(quotient) + zero.cast(quotient.dtype());
  return clip(shifted, Expr(range.lo), Expr(range.hi)).cast(zero.dtype());
}

Array multiplyCodes(const Codes& a, const Codes& b) {
  const auto fits = [](const Codes& x, size_t fromEnd) {
    return isByte(x.values) && x.values.rank() >= 2 && isUniform(x.zero, x.values, x.values.rank() - fromEnd);
  };
  if (!fits(a, 1) || !fits(b, 2)) return matmul(centered(a), centered(b));
  const Codes lhs = shiftedTo(DType::U8, a);
  const Codes rhs = shiftedTo(DType::I8, b);
  const size_t rank = rhs.values.rank();
  return withoutZeroPoints(
      matmul(lhs.values, rhs.values), lhs.zero, rhs.zero, rhs.values.size(rank - 2),
      [&] { return lhs.values.cast(DType::I32).sum({lhs.values.rank() - 1}); },
      [&] { return sumOfSigned(rhs.values, rank - 2, rank - 1); });
}

Array convolveCodes(const Call& call, const Codes& x, const Codes& weights) {
  if (!isByte(x.values) || !isByte(weights.values)) return convolve(call, centered(x), centered(weights));
  const Codes lhs = shiftedTo(DType::U8, x);
  const Codes rhs = shiftedTo(DType::I8, weights);
  const Array padding = lhs.zero.scalar();
  const Array sums = convolve(call, lhs.values, rhs.values, padding);
  const Shape filter = rhs.values.sizesFrom(1);
  const auto sumOfWindows = [&] {
    const int64_t groups = call.integer("group", 1);
    const Array ones = rhs.values.like(1).broadcastTo(concatenated({groups}, filter));
    const Array byGroup = convolve(call, lhs.values, ones, padding).splitAxis(1, groups);
    return byGroup.broadcastTo(sums.splitAxis(1, groups).shape()).reshape(sums.shape());
  };
  return withoutZeroPoints(sums, padding, perOutput(rhs.zero, sums.rank()), product(filter), sumOfWindows,
                           [&] { return perOutput(sumOfSigned(rhs.values, 1, sums.rank()), sums.rank()); });
}

std::optional<Array> multiplyDequantized(const Call& call, bool transposeA, bool transposeB) {
  if (call[0].rank() < 2 || call[1].rank() < 2) return std::nullopt;
  auto a = dequantizedInput(call, 0, {call[0].rank() - (transposeA ? 2 : 1)});
  auto b = dequantizedInput(call, 1, {call[1].rank() - (transposeB ? 1 : 2)});
  if (!a || !b) return std::nullopt;
  if (transposeA) a = transposed(*a);
  if (transposeB) b = transposed(*b);
  return multiplyCodes(a->codes, b->codes).cast(DType::F32) * (a->scale * b->scale);
}

std::optional<Array> convolveDequantized(const Call& call) {
  const auto x = dequantizedInput(call, 0, counting(call[0].rank()));
  const auto weights = dequantizedInput(call, 1, counting(1, call[1].rank()));
  if (!x || !weights) return std::nullopt;
  const Array sums = convolveCodes(call, x->codes, weights->codes);
  return sums.cast(DType::F32) * (x->scale * perOutput(weights->scale, sums.rank()));
}

}  // namespace ingot::frontend
