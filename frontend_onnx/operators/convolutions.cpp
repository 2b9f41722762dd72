#include "frontend_onnx/operators/convolutions.hpp"

#include "compiler/graph/queries.hpp"
#include "frontend_onnx/operators/activations.hpp"
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/sampling.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Shape outputSizesOf(const Window& window) {
  return mapped(window, [](const WindowAxis& axis) { return axis.outputSize; });
}

/// Contracts windows [n, channels, positions..., taps...] with weights [groups, outputs, inputs, taps...].
Array contractWindows(const Array& windows, const Array& weights) {
  const size_t spatial = weights.rank() - 3;
  const Shape positions = windows.sizes(2, 2 + spatial);
  const Shape taps = weights.sizesFrom(3);
  const auto [n, groups, outputs, inputs] =
      std::tuple(windows.size(0), weights.size(0), weights.size(1), weights.size(2));
  windows.builder().requireEqual(windows.size(1), groups * inputs, "the channels of its input and of its weights");

  // The domain is [n, positions..., group, output | taps..., input].
  const size_t group = 1 + spatial;
  const Shape domain = joined<Expr>({{n}, positions, {groups, outputs}, taps, {inputs}});
  const Axes summed = counting(group + 2, domain.size());
  const Array lhs = windows.reshape(joined<Expr>({{n, groups, inputs}, positions, taps}))
                        .moveAxis(2, 2 + (2 * spatial))
                        .moveAxis(1, group);
  const Array rhs = weights.moveAxis(2, 2 + spatial);
  const Value result = lhs.builder().contract(lhs, concatenated(counting(group + 1), summed), rhs,
                                              concatenated({group, group + 1}, summed), domain, group + 2);
  return lhs.with(result).reshape(joined<Expr>({{n}, positions, {groups * outputs}})).moveAxis(group, 1);
}

void checkOperands(const Call& call, const Array& x, const Array& weights) {
  if (x.rank() < 3 || weights.rank() != x.rank()) {
    throw UserError(text("it cannot convolve ", x.type(), " with ", weights.type()));
  }
  // Some exporters write zeros beside auto_pad.
  if (autoPadOf(call) != "NOTSET" && std::ranges::any_of(call.integers("pads", {}), [](int64_t n) { return n != 0; })) {
    throw UserError("it has both pads and auto_pad", "export the model with one of them");
  }
  if (!call.has("kernel_shape")) return;
  weights.requireShape(concatenated(weights.sizes(0, 2), shapeOf(call.integers("kernel_shape"))), "its weights");
}

Data convolution(const Call& call) {
  const std::optional<Array> exact = convolveDequantized(call);
  return withBias(call, 2, exact ? *exact : convolve(call, call[0], call[1]));
}

Data fusedConvolution(const Call& call) {
  Array y = convolution(call).tensors()[0];
  if (call.hasInput(3)) y = y + call[3].requireShape(y.shape(), "what it adds");
  Coefficients parameters(call.reals("activation_params"));
  return call.has("activation") ? activationNamed(call.get<std::string>("activation"), parameters, parameters)(y) : y;
}

/// Whether `convolveByPhases` makes up no zero that could meet an infinity or a NaN: a tap for a phase that has fewer
/// than the others, or the border around the input, unless the weights are finite.
bool hasExactPhases(const Window& window, const Array& weights) {
  const auto isEven = [](const WindowAxis& axis) {
    return axis.span() == axis.taps && mod(axis.taps, axis.stride) == 0;
  };
  const auto needsNoBorder = [](const WindowAxis& axis) { return axis.taps == axis.stride; };
  return std::ranges::all_of(window, isEven) &&
         (std::ranges::all_of(window, needsNoBorder) || isKnownToBeFinite(weights));
}

/// The definition: each position's product with every tap, added up where they land.
Array convolveByTaps(const Array& x, const Array& weights, const Window& window) {
  const size_t spatial = window.size();
  const Shape ones(spatial, 1);
  const Shape taps = weights.sizesFrom(3);
  const Array filters = weights.moveAxis(2, spatial + 2).moveAxis(1, spatial + 2).mergeAxes(1, spatial + 2);
  const Array products =
      contractWindows(x.reshape(concatenated(x.shape(), ones)), filters.reshape(concatenated(filters.shape(), ones)));
  Array windows =
      products.reshape(joined<Expr>({{x.size(0), weights.size(0)}, taps, {weights.size(2)}, x.sizesFrom(2)}));
  for (size_t k = 0; k < spatial; ++k) windows = windows.moveAxis(2, windows.rank() - 1);
  return overlapAdded(windows.mergeAxes(1, 3), window, outputSizesOf(window));
}

Data transposedConvolution(const Call& call) {
  const Array x = call[0];
  const Window window = transposedWindow(call);
  const Array weights = call[1].splitAxis(0, call.integer("group", 1));
  // By taps, a few outputs still make a product of many columns.
  constexpr int64_t kLeastSide = 32;
  const Expr columns =
      weights.size(2) * product(mapped(window, [](const WindowAxis& axis) { return Expr(axis.stride); }));
  const bool isNarrow = columns.bounds().hi < kLeastSide && weights.size(1).bounds().lo >= kLeastSide;
  const bool byPhases = hasExactPhases(window, weights) && !isNarrow;
  return withBias(call, 2, (byPhases ? convolveByPhases : convolveByTaps)(x, weights, window));
}

Data columnsToImage(const Call& call) {
  const Array columns = call.input(0, 3);
  const Shape image = call.shape(1);
  const Shape taps = call.shape(2);
  const Window window = readWindow(call, taps, image);
  const Shape positions = outputSizesOf(window);
  const Shape leading = {columns.size(0), floorDiv(columns.size(1), product(taps))};
  const Array windows = columns.requireShape({leading[0], leading[1] * product(taps), product(positions)}, "its input")
                            .reshape(joined<Expr>({leading, {product(taps)}, positions}))
                            .moveAxis(2, 2 + positions.size());
  return overlapAdded(windows.reshape(joined({leading, positions, taps})), window, image);
}

}  // namespace

Array withBias(const Call& call, size_t k, const Array& y) {
  return call.hasInput(k) ? y + call[k].requireShape({y.size(1)}, "its bias").alignedAt(1, y.rank()) : y;
}

Window transposedWindow(const Call& call) {
  checkOperands(call, call[0], call[1]);
  const Shape inputSizes = call[0].sizesFrom(2);
  Window window = readWindow(call, call[1].sizesFrom(2));
  const Integers extra = call.integers("output_padding", Integers(window.size()));
  expectLength(extra.size(), window.size(), "entries in its output padding");
  const Integers wanted = call.integers("output_shape", {});
  // Some exporters list the batch and the channels too.
  if (!wanted.empty() && wanted.size() != window.size() + 2) expectLength(wanted.size(), window.size(), "output sizes");
  for (size_t k = 0; k < window.size(); ++k) {
    WindowAxis& axis = window[k];
    const Expr full = (inputSizes[k] - 1) * axis.stride + axis.span() + extra[k];
    axis.outputSize = full - axis.padBefore - axis.padAfter;
    if (!wanted.empty() || autoPadOf(call).starts_with("SAME")) {
      axis.outputSize = wanted.empty() ? inputSizes[k] * axis.stride : wanted[wanted.size() - window.size() + k];
      const Expr total = max(full - axis.outputSize, 0);
      axis.padBefore = autoPadOf(call) == "SAME_UPPER" ? floorDiv(total, 2) : ceilDiv(total, 2);
    }
    call.builder().require(both(lessEqual(1, inputSizes[k]), lessEqual(0, axis.outputSize)), "its input is too small");
  }
  return window;
}

// The outputs at one offset within the stride, a phase, are an ordinary convolution by a subset of the taps.
// All the phases are computed as extra output channels, and then interleaved.
Array convolveByPhases(const Array& x, const Array& weights, const Window& window) {
  const size_t spatial = window.size();
  const Shape phases = mapped(window, [](const WindowAxis& axis) { return Expr(axis.stride); });
  const Shape taps = mapped(window, [](const WindowAxis& axis) { return floorDiv(axis.taps, axis.stride); });

  const Shape shape = joined<Expr>({{weights.size(0)}, phases, {weights.size(2), weights.size(1)}, taps});
  const Index at = anyIndex(shape);
  op::View byPhase{.index = {at[0], at[spatial + 2], at[spatial + 1]}};
  Window dense;
  for (size_t k = 0; k < spatial; ++k) {
    byPhase.index.push_back((taps[k] - 1 - at[spatial + 3 + k]) * window[k].stride + at[1 + k]);
    dense.push_back({.taps = taps[k],
                     .padBefore = taps[k] - 1,
                     .padAfter = taps[k] - 1,
                     .outputSize = x.size(2 + k) + taps[k] - 1});
  }
  Array y = contractWindows(slide(x, dense, 0.0), weights.view(shape, byPhase).mergeAxes(1, spatial + 2));

  y = y.reshape(joined<Expr>({{y.size(0), weights.size(0)}, phases, {weights.size(2)}, y.sizesFrom(2)}));
  Exprs before(2);
  Exprs after(2);
  for (size_t k = 0; k < spatial; ++k) {
    y = y.moveAxis(2, spatial + 3).mergeAxes(spatial + 2, spatial + 4);
    before.push_back(-window[k].padBefore);
    after.push_back(window[k].outputSize + window[k].padBefore - y.size(spatial + 2));
  }
  return y.mergeAxes(1, 3).pad(before, after, {x.dtype()});
}

Array convolve(const Call& call, const Array& x, const Array& weights, const Operand& padding) {
  checkOperands(call, x, weights);
  const Window window = readWindow(call, weights.sizesFrom(2), x.sizesFrom(2));
  return contractWindows(slide(x, window, padding), weights.splitAxis(0, call.integer("group", 1)));
}

Data deformableConvolution(const Call& call, Weigher weigh) {
  const Array x = call[0];
  checkOperands(call, x, call[1]);
  const Shape taps = call[1].sizesFrom(2);
  const Window window = readWindow(call, taps, x.sizesFrom(2));
  const size_t spatial = window.size();
  const Shape positions = outputSizesOf(window);
  const Array grouped = x.splitAxis(1, call.integer("offset_group", 1));
  const Shape shape = joined({grouped.sizes(0, 3), positions, taps});
  // From [n, group * taps * parts, positions...] to [n, group, parts, positions..., taps...].
  const auto perTap = [&](size_t k, Expr parts, const char* what) {
    return call[k]
        .requireShape(concatenated({shape[0], shape[1] * product(taps) * parts}, positions), what)
        .reshape(concatenated({shape[0], shape[1], product(taps), parts}, positions))
        .moveAxis(2, spatial + 3)
        .reshape(placed(shape, {2}, {parts}));
  };
  const Index at = anyIndex(placed(shape, {0, 1, 2}, {1, 1, 1}));
  const auto samples = mapped(counting(spatial), [&](size_t k) {
    const WindowAxis& axis = window[k];
    const Expr regular = at[3 + k] * axis.stride + at[3 + spatial + k] * axis.dilation - axis.padBefore;
    const Array offsets = perTap(2, spatial, "its offsets").slice(2, k, 1);
    return linearTaps(offsets + x.with(call.builder().iota(offsets.shape(), regular)).cast(x.dtype()));
  });
  const auto leading =
      mapped(counting(3), [&](size_t axis) { return grouped.positions(axis).alignedAt(0, shape.size()); });
  Array windows = combineAll(ScalarOp::Add, weigh(grouped, leading, samples, shape));
  if (call.hasInput(4)) windows = windows * perTap(4, 1, "its mask");
  return withBias(call, 3, contractWindows(windows.mergeAxes(1, 3), call[1].splitAxis(0, call.integer("group", 1))));
}

void addConvolutions(OperatorTable& table) {
  table.addArithmetic({
      {"Col2Im", columnsToImage},
      {"Conv", convolution},
      {"ConvTranspose", transposedConvolution},
      {"DeformConv", sampled<deformableConvolution>},
      {"com.microsoft.FusedConv", fusedConvolution},
  });
}

}  // namespace ingot::frontend
