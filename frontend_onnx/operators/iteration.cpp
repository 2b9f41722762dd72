// Scan and SequenceMap.
#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"
#include "frontend_onnx/stacks.hpp"

namespace ingot::frontend {
namespace {

/// Items [first, end) of a list that must have them.
Arrays part(const Arrays& items, size_t first, size_t end) {
  if (first > end || end > items.size()) throw UserError("its body has too few inputs or outputs");
  return picked(items, counting(first, end));
}

Data mapSequences(const Call& call) {
  const Data& inputs = call.inputs();
  const Expr count = lengthOf(call.sequence(0));
  for (const Datum& input : inputs) {
    if (isSequence(input)) call.builder().requireEqual(count, lengthOf(input), "the lengths of its sequences");
  }
  const auto resultsAt = [&](Expr turn) {
    Data arguments = inputs;
    for (Datum& argument : arguments) {
      if (isSequence(argument))
        argument = call.delegate("SequenceAt", {argument, call.wrap(call.builder().iota({}, turn))})[0];
    }
    const Arrays results = lowerTurn(call, call.graph("body"), turn, arguments).data.tensors();
    expectLength(results.size(), call.outputCount(), "results from its body");
    return results;
  };
  if (!std::holds_alternative<Arrays>(inputs[0]))
    return buildDataLoop(call.builder(), count, 1, {},
                         [&](Expr turn, const Data&) { return DataTurn{.listed = resultsAt(turn)}; });
  call.disregard({"body"});
  Data lists(call.outputCount(), Arrays());
  for (int64_t turn = 0; turn < count.value(); ++turn) {
    const Arrays results = resultsAt(turn);
    for (size_t k = 0; k < results.size(); ++k) std::get<Arrays>(lists[k]).push_back(results[k]);
  }
  return lists;
}

/// Scan as it is from opset 9 on. Returns the last states, then the stacks.
Arrays scanOver(const Call& call, const Arrays& inputs) {
  const auto scannedCount = static_cast<size_t>(call.integer("num_scan_inputs"));
  if (scannedCount == 0 || scannedCount > inputs.size()) throw UserError("its num_scan_inputs is out of range");
  const size_t stateCount = inputs.size() - scannedCount;
  const auto listed = [&](const char* name, size_t count) {
    const Integers list = call.integers(name, Integers(count));
    expectLength(list.size(), count, name);
    return list;
  };
  const auto directed = [](const Array& x, int64_t direction) {
    if (direction != 0 && direction != 1) throw UserError(text("a direction must be 0 or 1, not ", direction));
    return direction == 1 ? x.reversed(0) : x;
  };
  const Integers inputAxes = listed("scan_input_axes", scannedCount);
  const Integers inputDirections = listed(call.opset() < 9 ? "directions" : "scan_input_directions", scannedCount);
  Arrays scanned = part(inputs, stateCount, inputs.size());
  for (size_t k = 0; k < scannedCount; ++k) {
    scanned[k] = directed(scanned[k].moveAxis(axisOf(inputAxes[k], scanned[k].rank()), 0), inputDirections[k]);
    call.builder().requireEqual(scanned[0].size(0), scanned[k].size(0), "the lengths of its scanned inputs");
  }
  const auto body = [&](Expr turn, const Arrays& states) {
    const Arrays slices = mapped(scanned, [&](const Array& x) { return x.at(0, turn); });
    const Arrays results = lowerTurn(call, call.graph("body"), turn, concatenated(states, slices)).data.tensors();
    return Turn{part(results, 0, stateCount), part(results, stateCount, results.size())};
  };
  Arrays results = buildLoop(call.builder(), scanned[0].size(0), 1, part(inputs, 0, stateCount), body);
  const Integers outputAxes = listed("scan_output_axes", results.size() - stateCount);
  const Integers outputDirections = listed("scan_output_directions", outputAxes.size());
  for (size_t k = 0; k < outputAxes.size(); ++k) {
    Array& stack = results[stateCount + k];
    stack = directed(stack, outputDirections[k]).moveAxis(0, axisOf(outputAxes[k], stack.rank()));
  }
  return results;
}

Data scan(const Call& call) {
  if (call.opset() >= 9) return scanOver(call, call.inputs().tensors());
  // Opset 8 scans each item of a batch.
  if (call.hasInput(0)) throw UserError("sequence lengths are not supported", "export the model with opset 9 or later");
  const Expr batch = call.inputOfRankAtLeast(1, 1).size(0);
  const Arrays batches = mapped(counting(1, call.inputCount()), [&](size_t k) {
    call.builder().requireEqual(batch, call.inputOfRankAtLeast(k, 1).size(0), "the batch sizes of its inputs");
    return call[k];
  });
  return buildLoop(call.builder(), batch, 1, {}, [&](Expr item, const Arrays&) {
    return Turn{.stacked = scanOver(call, mapped(batches, [&](const Array& x) { return x.at(0, item); }))};
  });
}

}  // namespace

void addIteration(OperatorTable& table) { table.add({{"Scan", scan}, {"SequenceMap", mapSequences}}); }

}  // namespace ingot::frontend
