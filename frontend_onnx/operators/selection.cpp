// Operators that pick elements by their order.
#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data topK(const Call& call) {
  const Array x = call[0];
  const size_t axis = call.axis(x.rank(), -1);
  const Expr count = call.opset() < 10 ? call.integer("k") : call.size(1);
  call.builder().require(inRange(count, x.size(axis) + 1), text("its k must be from 0 to ", x.size(axis)));
  // Where any order will do, so does the sorted one.
  call.flag("sorted");
  const Array positions = x.sortedPositions(axis, count, call.flag("largest", true));
  return {x.takeAlong(axis, positions), positions};
}

Array ascendingOrder(const Array& list) { return list.sortedPositions(0, list.count(), false); }

/// The stable order of a matrix's rows, compared as words are. Sorts by one column at a time, the last first.
Array rowOrder(const Array& rows) {
  const Expr columns = rows.size(1);
  return buildLoop(rows.builder(), columns, 1, {arange(rows.builder(), rows.size(0))},
                   [&](Expr turn, const Arrays& order) {
                     return Turn{{order[0].take(0, ascendingOrder(rows.at(1, columns - 1 - turn).take(0, order[0])))}};
                   })[0];
}

/// The list that undoes a permutation.
Array inverseOf(const Array& order) {
  return order.with(order.builder().scatter(order, {order}, order.positions(0), {{{0}, {0}}}));
}

Data unique(const Call& call) {
  const Array x = call.has("axis") ? call[0] : call[0].flattened();
  const size_t axis = call.axis(x.rank(), 0);
  const Array rows = x.widened().moveAxis(axis, 0).mergeAxes(1, x.rank());
  const Array order = rowOrder(rows);
  const Array sorted = rows.take(0, order);
  const Array differs = !equals(sorted, sorted.pad({1, 0}, {-1, 0}, {sorted.dtype()}));
  const Array startsRun = differs.reduce(ScalarOp::Max, {1}).flattened() | equals(order.positions(0), 0);
  const Array starts = truePositions(startsRun);
  Array firsts = order.take(0, starts);
  Array runs = (startsRun.cast(DType::I64).scan(ScalarOp::Add, 0) - 1).take(0, inverseOf(order));
  Array counts = concat({starts, stack({starts.like(order.count())}, 0)}, 0).slice(0, 1, starts.count()) - starts;
  if (!call.flag("sorted", true)) {
    const Array byFirstUse = ascendingOrder(firsts);
    firsts = firsts.take(0, byFirstUse);
    counts = counts.take(0, byFirstUse);
    runs = inverseOf(byFirstUse).take(0, runs);
  }
  return {x.take(axis, firsts), firsts, runs, counts};
}

}  // namespace

void addSelection(OperatorTable& table) { table.add({{"TopK", topK}, {"Unique", unique}}); }

}  // namespace ingot::frontend
