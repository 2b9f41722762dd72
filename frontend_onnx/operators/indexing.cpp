// Operators that read or write at positions held in tensors.
#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data gather(const Call& call) {
  const Array x = call[0];
  const Array indices = call[1];
  const size_t axis = call.axis(x.rank(), 0);
  const auto known = indices.count() == 1 ? foldSizes(*indices.node) : std::nullopt;
  if (!known) return x.take(axis, indices);
  const Expr index = known->front();
  const Expr position = select(less(index, 0), index + x.size(axis), index);
  call.builder().require(inRange(position, x.size(axis)),
                         text("index ", index, " is out of range for an axis of size ", x.size(axis)));
  return x.slice(axis, position, 1).reshape(joined({x.sizes(0, axis), indices.shape(), x.sizesFrom(axis + 1)}));
}

/// The indices of GatherElements and ScatterElements, which must stay inside the data on the other axes.
Array elementIndices(const Call& call, size_t axis) {
  const Array x = call[0];
  const Array indices = call.input(1, static_cast<int64_t>(x.rank()));
  for (const size_t other : otherAxes(x.rank(), {axis})) {
    call.builder().require(lessEqual(indices.size(other), x.size(other)),
                           text("its indices ", indices.type(), " reach beyond its data ", x.type()));
  }
  return indices;
}

Data gatherElements(const Call& call) {
  const size_t axis = call.axis(call[0].rank(), 0);
  return call[0].takeAlong(axis, elementIndices(call, axis));
}

/// How GatherND and ScatterND address their data: the last axis of the indices lists coordinates.
struct TupleAddressing {
  TupleAddressing(const Call& call, int64_t batchAxes) {
    const Array x = call[0];
    const Array indices = call.inputOfRankAtLeast(1, 1);
    const size_t last = indices.rank() - 1;
    const auto batch = static_cast<size_t>(batchAxes);
    if (!indices.size(last).isConstant()) throw UserError("the length of an index tuple must be known when compiling");
    const auto length = static_cast<size_t>(indices.size(last).value());
    if (batch > last || batch + length > x.rank()) throw UserError(text(indices.type(), " cannot index ", x.type()));
    for (size_t axis = 0; axis < batch; ++axis) {
      call.builder().requireEqual(x.size(axis), indices.size(axis), "the batch sizes of its data and its indices");
    }
    shape = concatenated(indices.sizes(0, last), x.sizesFrom(batch + length));
    Index index = anyIndex(shape);
    index.insert(index.erase(index.begin() + batch, index.begin() + last), length, 0);
    addressing = {index, counting(batch, batch + length)};
    for (size_t k = 0; k < length; ++k) coordinates.push_back(indices.at(last, k).alignedAt(0, shape.size()));
  }

  Shape shape;
  Values coordinates;
  op::Addressing addressing;
};

Data gatherTuples(const Call& call) {
  const TupleAddressing tuples(call, call.integer("batch_dims", 0));
  return call.wrap(call.builder().gather(call[0], tuples.coordinates, tuples.addressing, tuples.shape));
}

Array scatter(const Call& call, const Values& coordinates, const op::Addressing& addressing, const Shape& shape) {
  const Array x = call[0];
  const Array updates = call[2].requireShape(shape, "its updates");
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction == "none") return x.with(call.builder().scatter(x, coordinates, updates, {addressing}));
  const std::map<std::string_view, ScalarOp> combiners = {
      {"add", ScalarOp::Add}, {"mul", ScalarOp::Mul}, {"max", ScalarOp::Max}, {"min", ScalarOp::Min}};
  const op::Scatter combining{addressing, combiners.at(reduction)};
  return x.with(call.builder().scatter(x.widened(), coordinates, updates.widened(), combining)).cast(x.dtype());
}

Data scatterElements(const Call& call) {
  const size_t axis = call.axis(call[0].rank(), 0);
  const Array indices = elementIndices(call, axis);
  return scatter(call, {indices}, {placed(anyIndex(indices.shape()), {axis}, {0}), {axis}}, indices.shape());
}

Data scatterTuples(const Call& call) {
  const TupleAddressing tuples(call, 0);
  return scatter(call, tuples.coordinates, tuples.addressing, tuples.shape);
}

Data nonZero(const Call& call) {
  const Array x = call[0].rank() == 0 ? call[0].flattened() : call[0];
  Array positions = truePositions(x.cast(DType::Bool).flattened());
  if (call[0].rank() == 0) return stack({positions}, 0).slice(0, 0, 0);
  Arrays coordinates;
  for (size_t axis = x.rank() - 1; axis > 0; --axis) {
    coordinates.insert(coordinates.begin(), positions % x.size(axis));
    positions = positions / x.size(axis);
  }
  return stack(concatenated({positions}, coordinates), 0);
}

Data compress(const Call& call) {
  const Array x = call.has("axis") ? call[0] : call[0].flattened();
  return x.take(call.axis(x.rank(), 0), truePositions(call.input(1, 1).cast(DType::Bool)));
}

Data reverseSequence(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 2);
  const Axes axes = axesOf({call.integer("batch_axis", 1), call.integer("time_axis", 0)}, 2);
  const Array lengths = call[1].requireShape({x.size(axes[0])}, "its lengths").alignedAt(axes[0], x.rank());
  const Array time = x.positions(axes[1]);
  return x.takeAlong(axes[1], where(time < lengths, lengths - 1 - time, time).broadcastTo(x.shape()));
}

Data tensorScatter(const Call& call) {
  const Array cache = call.inputOfRankAtLeast(0, 2);
  const size_t axis = call.axis(cache.rank(), -2);
  const Array given = call.input(1, static_cast<int64_t>(cache.rank()));
  const Array updates = given.requireShape(placed(cache.shape(), {axis}, {given.size(axis)}), "its updates");
  Array rows = updates.positions(axis);
  if (call.hasInput(2)) rows = rows + call[2].requireShape({cache.size(0)}, "its indices").alignedAt(0, cache.rank());
  if (call.choice("mode", {"linear", "circular"}) == "circular") rows = rows % cache.size(axis);
  const op::Addressing addressing{placed(anyIndex(updates.shape()), {axis}, {0}), {axis}};
  return cache.with(call.builder().scatter(cache, {rows}, updates, {addressing}));
}

}  // namespace

void addIndexing(OperatorTable& table) {
  table.add({
      {"Compress", compress},
      {"Gather", gather},
      {"GatherElements", gatherElements},
      {"GatherND", gatherTuples},
      {"NonZero", nonZero},
      {"ReverseSequence", reverseSequence},
      {"Scatter", scatterElements},
      {"ScatterElements", scatterElements},
      {"ScatterND", scatterTuples},
      {"TensorScatter", tensorScatter},
  });
}

}  // namespace ingot::frontend
