#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/operators/window.hpp"

namespace ingot::frontend {
namespace {

struct Pool {
  explicit Pool(const Call& call)
      : x(call.inputOfRankAtLeast(0, 3)),
        window(readWindow(call, shapeOf(call.integers("kernel_shape")), x.sizesFrom(2), call.flag("ceil_mode"))),
        taps(counting(x.rank(), x.rank() + window.size())) {
    // As in ONNX Runtime, which refuses the two together only in a convolution.
    if (autoPadOf(call) != "NOTSET") call.disregard({"pads"});
  }

  Array reduce(ScalarOp combine, const Array& input) const {
    return slide(input, window, identityOf(combine, input.dtype())).reduce(combine, taps).without(taps);
  }

  Array x;
  Window window;
  /// The axes of a window's taps.
  Axes taps;
};

/// The position in the whole input of each window's first maximum.
Array positionsOfMaxima(const Pool& pool, const Array& maxima, bool columnMajor) {
  Builder& builder = pool.x.builder();
  const Shape& shape = pool.x.shape();
  const Array positions = pool.x.with(builder.iota(shape, flatten(anyIndex(shape), shape)));
  const Array values = slide(pool.x, pool.window, Scalar::lowest(pool.x.dtype()));
  const Array found = equals(values, maxima.alignedAt(0, values.rank())) | isNan(values);
  const Array candidates = slide(positions, pool.window, Scalar::highest(DType::I64));
  const Array first = where(found, candidates, pool.x.count()).reduce(ScalarOp::Min, pool.taps).without(pool.taps);
  if (!columnMajor) return first;
  Axes order = counting(shape.size());
  std::reverse(order.begin() + 2, order.end());
  const Expr position = flatten(picked(anyIndex(shape), order), picked(shape, order));
  return pool.x.with(builder.iota(shape, position)).flattened().take(0, first);
}

Array maximaByLines(const Pool& pool) {
  Array maxima = pool.x;
  for (size_t k = 0; k < pool.window.size(); ++k) {
    Pool line = pool;
    line.window = mapped(maxima.sizesFrom(2), [](Expr size) { return WindowAxis{.taps = 1, .outputSize = size}; });
    line.window[k] = pool.window[k];
    maxima = line.reduce(ScalarOp::Max, maxima);
  }
  return maxima;
}

Data maxPool(const Call& call, bool byLines) {
  const Pool pool(call);
  const Array maxima = byLines ? maximaByLines(pool) : pool.reduce(ScalarOp::Max, pool.x);
  const bool columnMajor = call.flag("storage_order");
  if (!call.wantsOutput(1)) return maxima;
  return {maxima, positionsOfMaxima(pool, maxima, columnMajor)};
}

Shape unpooledShape(const Call& call, const Array& x) {
  const Window window = readWindow(call, shapeOf(call.integers("kernel_shape")));
  expectLength(window.size(), x.rank() - 2, "kernel sizes");
  if (call.hasInput(2)) return call.shape(2);
  Shape shape = x.sizes(0, 2);
  for (const WindowAxis& axis : window) {
    shape.push_back((x.size(shape.size()) - 1) * axis.stride + axis.span() - axis.padBefore - axis.padAfter);
    call.builder().require(lessEqual(0, shape.back()), "its input is too small");
  }
  return shape;
}

/// The indices count within the result, as MaxPool's count within its input.
Data maxUnpool(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 3);
  const Shape shape = unpooledShape(call, x);
  expectLength(shape.size(), x.rank(), "output sizes");
  const Array indices = call[1].requireShape(x.shape(), "its indices");
  const Value zeros = call.builder().full({x.dtype()}, {product(shape)});
  return x.with(call.builder().scatter(zeros, {indices}, x, {{{0}, {0}}})).reshape(shape);
}

/// How many taps of the window at `position` count toward an average.
Expr countedTaps(const WindowAxis& axis, Expr position, Expr inputSize, bool countsPadding) {
  const bool clippedAtEnd = axis.overhang > 0 || (!countsPadding && axis.padAfter != 0);
  const Expr start = position * axis.stride - axis.padBefore;
  const Expr limit = countsPadding ? inputSize + axis.padAfter : inputSize;
  const Expr first = countsPadding ? 0 : ceilDiv(max(-start, 0), axis.dilation);
  return (clippedAtEnd ? min(ceilDiv(limit - start, axis.dilation), axis.taps) : axis.taps) - first;
}

Data averagePool(const Call& call) {
  const Pool pool(call);
  const Array sums = pool.reduce(ScalarOp::Add, pool.x);
  const Shape positions = sums.sizesFrom(2);
  Expr count = 1;
  for (size_t k = 0; k < positions.size(); ++k) {
    count = count * countedTaps(pool.window[k], Expr::index(k, positions[k]), pool.x.size(2 + k),
                                call.flag("count_include_pad"));
  }
  return sums / sums.with(call.builder().iota(positions, count)).cast(sums.dtype());
}

/// The p-norm, where `sum` adds up what belongs together.
template <typename Sum>
Array norm(const Call& call, const Sum& sum) {
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p == 1) return sum(abs(call[0]));
  return p == 2 ? sqrt(sum(call[0] * call[0])) : pow(sum(pow(abs(call[0]), p)), 1 / p);
}

Data lpPool(const Call& call) {
  return norm(call, [pool = Pool(call)](const Array& x) { return pool.reduce(ScalarOp::Add, x); });
}

Axes spatialAxes(const Call& call) { return counting(2, call.inputOfRankAtLeast(0, 2).rank()); }

Data globalLpPool(const Call& call) {
  return norm(call, [&](const Array& x) { return x.sum(spatialAxes(call)); });
}

}  // namespace

bool poolsByLines(const Call& call) {
  constexpr int64_t kFewestTaps = 25;
  const Pool pool(call);
  const auto overlaps = [](const WindowAxis& axis) { return axis.taps.value() >= 4 * axis.stride; };
  const Expr taps = product(mapped(pool.window, std::mem_fn(&WindowAxis::taps)));
  return taps.value() >= kFewestTaps && std::ranges::all_of(pool.window, overlaps);
}

Data maxPoolOfWholeWindows(const Call& call) { return maxPool(call, false); }

void addPooling(OperatorTable& table) {
  table.addArithmetic({
      {"AveragePool", averagePool},
      {"GlobalAveragePool", [](const Call& call) -> Data { return call[0].mean(spatialAxes(call)); }},
      {"GlobalLpPool", globalLpPool},
      {"GlobalMaxPool", [](const Call& call) -> Data { return call[0].reduce(ScalarOp::Max, spatialAxes(call)); }},
      {"LpPool", lpPool},
      {"MaxPool", [](const Call& call) { return maxPool(call, poolsByLines(call)); }},
      {"MaxUnpool", maxUnpool},
  });
}

}  // namespace ingot::frontend
