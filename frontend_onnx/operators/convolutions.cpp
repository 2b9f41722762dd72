#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/operators/window.hpp"

namespace ingot::frontend {
namespace {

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
  if (!call.has("kernel_shape")) return;
  weights.requireShape(concatenated(weights.sizes(0, 2), shapeOf(call.integers("kernel_shape"))), "its weights");
}

Array withBias(const Call& call, const Array& y) {
  return call.hasInput(2) ? y + call[2].requireShape({y.size(1)}, "its bias").alignedAt(1, y.rank()) : y;
}

}  // namespace

Array convolve(const Call& call, const Array& x, const Array& weights) {
  checkOperands(call, x, weights);
  const Window window = readWindow(call, weights.sizesFrom(2), x.sizesFrom(2));
  return contractWindows(slide(x, window, {x.dtype()}), weights.splitAxis(0, call.integer("group", 1)));
}

void addConvolutions(OperatorTable& table) {
  table.addArithmetic({
      {"Conv", [](const Call& call) -> Data { return withBias(call, convolve(call, call[0], call[1])); }},
  });
}

}  // namespace ingot::frontend
