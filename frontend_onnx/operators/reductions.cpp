// Reductions, running sums and the positions of extremes.
#include <cmath>

#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

using Reducer = Array (*)(const Array&, const Axes&);

Array reduced(const Call& call, const Array& x, Array (*reducer)(const Array&, const Axes&)) {
  const Integers listed = call.constantList("axes", 1).value_or(Integers{});
  const bool noneMeansAll = !call.flag("noop_with_empty_axes");
  const Axes axes = listed.empty() && noneMeansAll ? counting(x.rank()) : axesOf(listed, x.rank());
  const Array result = reducer(x, axes);
  return call.flag("keepdims", true) ? result : result.without(axes);
}

template <Array (*reducer)(const Array&, const Axes&)>
Data reduce(const Call& call) {
  return reduced(call, call[0], reducer);
}

template <ScalarOp combine>
Array by(const Array& x, const Axes& axes) {
  return x.reduce(combine, axes);
}

/// For a reducer that takes only floats.
template <Array (*reducer)(const Array&, const Axes&)>
Data reduceAsReal(const Call& call) {
  const Array x = call[0];
  return reduced(call, isFloat(x.dtype()) ? x : x.cast(preciseType(call, x.dtype())), reducer).cast(x.dtype());
}

Array mean(const Array& x, const Axes& axes) { return x.mean(axes); }
Array sumOfSquares(const Array& x, const Axes& axes) { return (x * x).sum(axes); }
Array norm1(const Array& x, const Axes& axes) { return abs(x).sum(axes); }
Array norm2(const Array& x, const Axes& axes) { return sqrt(sumOfSquares(x, axes)); }
Array logSum(const Array& x, const Axes& axes) { return log(x.sum(axes)); }

Array logSumExp(const Array& x, const Axes& axes) {
  const Array peak = x.reduce(ScalarOp::Max, axes);
  const Array shift = where(abs(peak) < HUGE_VAL, peak, 0);
  return log(exp(x - shift).sum(axes)) + shift;
}

template <ScalarOp extreme>
Data argExtreme(const Call& call) {
  const Array x = call[0];
  const size_t axis = call.axis(x.rank(), 0);
  call.builder().require(lessEqual(1, x.size(axis)), "its axis is empty");
  const Array position = x.positionOf(extreme, axis, call.flag("select_last_index"));
  return call.flag("keepdims", true) ? position : position.without({axis});
}

Data hardmax(const Call& call) {
  const Array x = call[0];
  // Before opset 13, all the axes from the given one on count as one.
  const bool flattens = call.opset() < 13;
  const size_t axis = call.axis(x.rank(), flattens ? 1 : -1);
  const Array rows = flattens ? x.mergeAxes(axis, x.rank()) : x;
  const Array peak = rows.positionOf(ScalarOp::Max, axis);
  return equals(rows.positions(axis), peak).cast(x.dtype()).reshape(x.shape());
}

template <ScalarOp combine>
Data cumulative(const Call& call) {
  const Integers listed = call.constantIntegers(1, "axis");
  expectLength(listed.size(), 1, "axis");
  const size_t axis = axisOf(listed[0], call[0].rank());
  const auto directed = [&](const Array& x) { return call.flag("reverse") ? x.reversed(axis) : x; };
  Array x = directed(call[0]).scan(combine, axis);
  if (call.flag("exclusive")) {
    const Exprs none(x.rank());
    x = x.pad(placed(none, {axis}, {1}), placed(none, {axis}, {-1}), identityOf(combine, x.dtype()));
  }
  return directed(x);
}

}  // namespace

void addReductions(OperatorTable& table) {
  using enum ScalarOp;
  table.addArithmetic({
      {"ArgMax", argExtreme<Max>},
      {"ArgMin", argExtreme<Min>},
      {"CumProd", cumulative<Mul>},
      {"CumSum", cumulative<Add>},
      {"Hardmax", hardmax},
      {"ReduceL1", reduce<norm1>},
      {"ReduceL2", reduceAsReal<norm2>},
      {"ReduceLogSum", reduceAsReal<logSum>},
      {"ReduceLogSumExp", reduceAsReal<logSumExp>},
      {"ReduceMax", reduce<by<Max>>},
      {"ReduceMean", reduce<mean>},
      {"ReduceMin", reduce<by<Min>>},
      {"ReduceProd", reduce<by<Mul>>},
      {"ReduceSum", reduce<by<Add>>},
      {"ReduceSumSquare", reduce<sumOfSquares>},
  });
}

}  // namespace ingot::frontend
