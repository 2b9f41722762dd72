#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

Expr conditionOf(const Array& flag) { return flag.builder().readSizes(flag.scalar().cast(DType::Bool), {0, 1})[0]; }

Data lowerBranch(const Call& call, bool taken) {
  Data results = call.scope().lowerNested(call.graph(taken ? "then_branch" : "else_branch"), {});
  expectLength(results.size(), call.outputCount(), "results from each branch");
  return results;
}

/// The type that holds either branch's result.
TensorType eitherType(Builder& builder, Value a, Value b) {
  if (a.dtype() != b.dtype()) throw UserError(text("its branches give ", a.type(), " and ", b.type()));
  TensorType type = a.type();
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    Expr& size = type.shape[axis];
    if (size == b.shape()[axis]) continue;
    const Interval bounds = hull(size.bounds(), b.shape()[axis].bounds());
    size = builder.newSymbol("branch", {std::max<int64_t>(bounds.lo, 0), bounds.hi});
  }
  return type;
}

Data branch(const Call& call) {
  Builder& builder = call.builder();
  const Expr condition = conditionOf(call[0]);
  if (condition.isConstant()) return lowerBranch(call, condition == 1);
  const auto blockOf = [&](bool taken) {
    return builder.block({}, [&](const Values&) {
      const Arrays results = lowerBranch(call, taken).tensors();
      return Values(results.begin(), results.end());
    });
  };
  op::If node{condition, blockOf(true), blockOf(false)};
  std::vector<TensorType> types;
  for (size_t k = 0; k < call.outputCount(); ++k) {
    const Value a = node.then.results[k];
    const Value b = node.otherwise.results[k];
    if (a.rank() != b.rank()) {
      throw UserError(text("its branches differ in rank: ", a.type(), " and ", b.type()),
                      call.scope().import().flagsThatFix(call[0]));
    }
    types.push_back(eitherType(builder, a, b));
  }
  return mapped(builder.addWithEffects(std::move(node), {}, types), [&](Value value) { return call.wrap(value); });
}

/// Items [first, end) of a list that must have them.
Arrays part(const Arrays& items, size_t first, size_t end) {
  if (first > end || end > items.size()) throw UserError("its body has too few inputs or outputs");
  return picked(items, counting(first, end));
}

Data loop(const Call& call) {
  Builder& builder = call.builder();
  const Arrays initial = mapped(counting(2, call.inputs().size()), [&](size_t k) { return call[k]; });
  const auto limit = call.hasInput(0) ? std::optional(call.size(0)) : std::nullopt;
  const Expr enters = call.hasInput(1) ? conditionOf(call[1]) : 1;
  return buildLoop(builder, limit, enters, initial, [&](Expr turn, const Arrays& carried) {
    const Arrays header = {call.wrap(builder.iota({}, turn)), call.wrap(builder.scalar(DType::Bool, 1))};
    const Arrays results = call.scope().lowerNested(call.graph("body"), concatenated(header, carried)).tensors();
    const size_t firstStacked = 1 + carried.size();
    Turn next{part(results, 1, firstStacked), part(results, firstStacked, results.size()), conditionOf(results[0])};
    if (!limit && next.continues == 1) throw UserError("it never ends");
    return next;
  });
}

/// Scan as it is from opset 9 on. Returns the last states, then the stacks.
Arrays scanOver(const Call& call, const Arrays& inputs) {
  const auto scannedCount = static_cast<size_t>(call.integer("num_scan_inputs"));
  if (scannedCount == 0 || scannedCount > inputs.size()) throw UserError("its num_scan_inputs is out of range");
  const size_t stateCount = inputs.size() - scannedCount;
  const auto entry = [&](const char* name, size_t k) {
    const Integers list = call.integers(name, {});
    return k < list.size() ? list[k] : 0;
  };
  Arrays scanned = part(inputs, stateCount, inputs.size());
  for (size_t k = 0; k < scannedCount; ++k) {
    scanned[k] = scanned[k].moveAxis(axisOf(entry("scan_input_axes", k), scanned[k].rank()), 0);
    if (entry(call.opset() < 9 ? "directions" : "scan_input_directions", k) != 0) scanned[k] = scanned[k].reversed(0);
    call.builder().requireEqual(scanned[0].size(0), scanned[k].size(0), "the lengths of its scanned inputs");
  }
  const auto body = [&](Expr turn, const Arrays& states) {
    const Arrays slices = mapped(scanned, [&](const Array& x) { return x.at(0, turn); });
    const Arrays results = call.scope().lowerNested(call.graph("body"), concatenated(states, slices)).tensors();
    return Turn{part(results, 0, stateCount), part(results, stateCount, results.size())};
  };
  Arrays results = buildLoop(call.builder(), scanned[0].size(0), 1, part(inputs, 0, stateCount), body);
  for (size_t k = 0; stateCount + k < results.size(); ++k) {
    Array& stack = results[stateCount + k];
    if (entry("scan_output_directions", k) != 0) stack = stack.reversed(0);
    stack = stack.moveAxis(0, axisOf(entry("scan_output_axes", k), stack.rank()));
  }
  return results;
}

Data scan(const Call& call) {
  if (call.opset() >= 9) return scanOver(call, call.inputs().tensors());
  // Opset 8 scans each item of a batch.
  if (call.hasInput(0)) throw UserError("sequence lengths are not supported", "export the model with opset 9 or later");
  const Expr batch = call.inputOfRankAtLeast(1, 1).size(0);
  const Arrays batches = mapped(counting(1, call.inputs().size()), [&](size_t k) {
    call.builder().requireEqual(batch, call.inputOfRankAtLeast(k, 1).size(0), "the batch sizes of its inputs");
    return call[k];
  });
  return buildLoop(call.builder(), batch, 1, {}, [&](Expr item, const Arrays&) {
    return Turn{.stacked = scanOver(call, mapped(batches, [&](const Array& x) { return x.at(0, item); }))};
  });
}

}  // namespace

void addControlFlow(OperatorTable& table) { table.add({{"If", branch}, {"Loop", loop}, {"Scan", scan}}); }

}  // namespace ingot::frontend
