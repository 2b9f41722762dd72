// Fourier transforms and the mel scale. Transforms are matrix products in the precise type, split up when they are
// long.
#include <cmath>
#include <numbers>

#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

struct Complex {
  Array real;
  /// Left out when it is 0.
  std::optional<Array> imaginary;

  template <typename Function>
  Complex map(const Function& function) const {
    return {function(real), imaginary ? std::optional(function(*imaginary)) : std::nullopt};
  }
  Complex conjugate() const { return {real, imaginary ? std::optional(-*imaginary) : std::nullopt}; }
};

/// `b` must have both its parts.
template <typename Multiply>
Complex multiplied(const Complex& a, const Complex& b, const Multiply& by) {
  if (!a.imaginary) return {by(a.real, b.real), by(a.real, *b.imaginary)};
  return {by(a.real, b.real) - by(*a.imaginary, *b.imaginary), by(a.real, *b.imaginary) + by(*a.imaginary, b.real)};
}

/// The matrix of exp(-2 pi i * row * column / period).
Complex rootsOfUnity(const Array& like, Expr rows, Expr columns, Expr period) {
  Builder& builder = like.builder();
  // Whole quarters of the circle are taken off in integers, so that roots which should cancel do.
  const Array fourths = arange(builder, period) * 4;
  const Array quarter = (fourths * 2 + period) / (period * 2);
  const Array angles = (fourths - quarter * period).cast(like.dtype()) * (std::numbers::pi / 2) / period;
  const auto cosineAfter = [&](const Array& quarters) {
    const Array size = where(equals(quarters % 2, 0), cos(angles), -sin(angles));
    return where(quarters % 4 < 2, size, -size);
  };
  const Array turns = stack({arange(builder, rows)}, 1) * arange(builder, columns) % period;
  return {cosineAfter(quarter).take(0, turns), cosineAfter(quarter + 1).take(0, turns)};
}

/// The greatest factor of a long, fixed length that is at most its square root, or else 1.
int64_t splittingFactor(Expr length) {
  constexpr int64_t kLongestDirect = 256;
  if (!length.isConstant() || length.value() <= kLongestDirect) return 1;
  auto factor = static_cast<int64_t>(std::sqrt(length.value()));
  while (length.value() % factor != 0) --factor;
  return factor;
}

/// The first `bins` of the transform along the last axis.
Complex transform(const Complex& x, Expr bins) {
  const size_t last = x.real.rank() - 1;
  const Expr length = x.real.size(last);
  const int64_t rows = splittingFactor(length);
  if (rows == 1) return multiplied(x, rootsOfUnity(x.real, length, bins, length), matmul);
  // Cooley and Tukey's split: transform the columns of a matrix, twist, then transform its rows.
  const Expr columns = length.value() / rows;
  const auto flipped = [&](const Array& part) { return part.moveAxis(last, last + 1); };
  const Complex inner = transform(x.map([&](const Array& part) { return flipped(part.splitAxis(last, rows)); }), rows);
  const Complex twisted = multiplied(inner, rootsOfUnity(x.real, columns, rows, length),
                                     [](const Array& a, const Array& b) { return a * b; });
  return transform(twisted.map(flipped), columns).map([&](const Array& part) {
    return flipped(part).mergeAxes(last, last + 2).slice(last, 0, bins);
  });
}

/// From a tensor whose last axis has one part or two.
Complex complexOf(const Call& call, const Array& x) {
  const size_t last = x.rank() - 1;
  const Array wide = x.cast(preciseType(call, x.dtype()));
  if (x.size(last) == 1) return {wide.at(last, 0)};
  x.builder().requireEqual(x.size(last), 2, "the size of its last axis and 2");
  return {wide.at(last, 0), wide.at(last, 1)};
}

Array interleaved(const Complex& x, DType type) {
  return stack({x.real.cast(type), x.imaginary->cast(type)}, x.real.rank());
}

/// Cut or padded with zeros along its last axis.
Array withLength(const Array& x, Expr length) {
  const Exprs none(x.rank());
  return x.pad(none, placed(none, {x.rank() - 1}, {length - x.shape().back()}), {x.dtype()});
}

Expr positiveSize(const Call& call, Expr size, const char* what) {
  call.builder().require(both(lessEqual(1, size), lessEqual(size, kMaxDimension)),
                         text("its ", what, " must be positive"));
  return size;
}

Data fourier(const Call& call) {
  const Array input = call.inputOfRankAtLeast(0, 2);
  const size_t last = input.rank() - 2;
  const Integers listed =
      call.hasInput(2) ? call.constantIntegers(2, "axis") : Integers{call.opset() < 20 ? call.integer("axis", 1) : -2};
  expectLength(listed.size(), 1, "axis");
  const size_t axis = axisOf(listed[0], input.rank());
  if (axis > last) throw UserError("it cannot transform the last axis, which holds the parts of a complex number");
  const bool inverse = call.flag("inverse");
  const bool oneSided = call.flag("onesided");
  const Expr given = input.size(axis);
  const Expr length = positiveSize(call,
                                   call.hasInput(1)      ? call.size(1)
                                   : inverse && oneSided ? (given - 1) * 2
                                                         : given,
                                   "length");
  const Complex x =
      complexOf(call, input).map([&](const Array& part) { return withLength(part.moveAxis(axis, last), length); });
  const auto restored = [&](const Array& part) { return (inverse ? part / length : part).moveAxis(last, axis); };
  if (!inverse)
    return interleaved(transform(x, oneSided ? floorDiv(length, 2) + 1 : length).map(restored), input.dtype());
  if (!oneSided) return interleaved(transform(x.conjugate(), length).conjugate().map(restored), input.dtype());
  // A bin that has a mirror image counts for both.
  const Array twice = x.real.positions(last) * 2;
  const Array copies = (twice <= length).cast(x.real.dtype()) + ((twice > 0) & (twice < length)).cast(x.real.dtype());
  const Array signal =
      transform(x.conjugate().map([&](const Array& part) { return where(copies > 0, part * copies, 0); }), length).real;
  return stack({restored(signal).cast(input.dtype())}, last + 1);
}

Data shortTimeFourier(const Call& call) {
  const Array signal = call.input(0, {2, 3}).alignedAt(0, 3);
  const Expr step = positiveSize(call, call.size(1), "step");
  const Expr unwindowed = call.hasInput(3) ? call.size(3) : signal.size(1);
  const Expr length = positiveSize(call, call.hasInput(2) ? call.input(2, 1).count() : unwindowed, "frame length");
  if (call.hasInput(3)) call.builder().requireEqual(length, call.size(3), "the lengths of its window and its frames");
  call.builder().require(lessEqual(length, signal.size(1)), "its signal is shorter than a frame");
  const Shape shape = {signal.size(0), floorDiv(signal.size(1) - length, step) + 1, length};
  const Index at = anyIndex(shape);
  const Complex frames = complexOf(call, signal).map([&](const Array& part) {
    const Array framed = part.view(shape, {.index = {at[0], at[1] * step + at[2]}});
    return call.hasInput(2) ? framed * call[2].cast(part.dtype()) : framed;
  });
  return interleaved(transform(frames, call.flag("onesided", true) ? floorDiv(length, 2) + 1 : length), signal.dtype());
}

Data melWeights(const Call& call) {
  const Expr bands = positiveSize(call, call.size(0), "number of bands");
  const Expr length = positiveSize(call, call.size(1), "length");
  const DType type = preciseType(call, call[3].dtype());
  // The edges are rounded down, so they keep all their digits if they can be worked out now.
  const bool areKnown =
      bands.isConstant() && length.isConstant() && splatOf(call[2]) && splatOf(call[3]) && splatOf(call[4]);
  const DType ofEdges = areKnown ? DType::F64 : type;
  const auto real = [&](size_t k) { return call[k].scalar().cast(ofEdges); };
  // The mel scale's constant factor cancels on the way back to hertz.
  const Array lowest = log(1 + real(3) / 700);
  const Array step = (log(1 + real(4) / 700) - lowest) / (bands + 2);
  const Array hertz = (exp(arange(call.builder(), bands + 2, ofEdges) * step + lowest) - 1) * 700;
  const Array edges = floor(hertz * (length + 1) / real(2)).cast(type);
  const auto [left, center, right] =
      std::tuple(edges.slice(0, 0, bands), edges.slice(0, 1, bands), edges.slice(0, 2, bands));
  const Array bin = stack({arange(call.builder(), floorDiv(length, 2) + 1, type)}, 1);
  const Array slopes = where(bin < center, (bin - left) / (center - left), (right - bin) / (right - center));
  return where(equals(bin, center), 1, maximum(slopes, 0)).cast(call.elementType("output_datatype", DType::F32));
}

}  // namespace

void addSignal(OperatorTable& table) {
  table.add({{"DFT", fourier}, {"MelWeightMatrix", melWeights}, {"STFT", shortTimeFourier}});
}

}  // namespace ingot::frontend
