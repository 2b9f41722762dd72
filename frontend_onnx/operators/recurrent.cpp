// RNN, GRU and LSTM. One product applies the input weights to every step; a loop does the rest.
#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/activations.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// The weights of both directions for the input or for the state, which are input 1 or 2 of the call.
class GateWeights {
 public:
  /// DynamicQuantizeLSTM has them as bytes, and the other way round.
  GateWeights(const Call& call, size_t input, const Shape& shape, bool isQuantized)
      : call_(call),
        scales_(isQuantized ? std::optional(kFirstScales + (2 * (input - 1))) : std::nullopt),
        all_(call[input].requireShape(isQuantized ? picked(shape, {0, 2, 1}) : shape,
                                      input == 1 ? "its input weights" : "its recurrent weights")) {}

  /// [depth, gates * width].
  Array matrixOf(size_t direction) const {
    return scales_ ? all_.at(0, direction) : all_.at(0, direction).transpose({1, 0});
  }

  /// Codes are multiplied by all the gates at once.
  Array product(const Array& x, const Array& matrix, size_t direction) const {
    if (!scales_) return matmul(x, matrix);
    const auto parameter = [&](size_t k) {
      const Array both = call_.input(k, {1, 2});
      return both.requireShape(placed(both.shape(), {0}, {all_.size(0)}), "its scales and zero points")
          .at(0, direction);
    };
    return call_
        .delegate("com.microsoft.DynamicQuantizeMatMul", {x, matrix, parameter(*scales_), parameter(*scales_ + 1)})
        .tensors()[0];
  }

 private:
  static constexpr size_t kFirstScales = 8;

  const Call& call_;
  std::optional<size_t> scales_;
  Array all_;
};

/// What a step of one direction computes with.
struct Cell {
  const Call& call;
  size_t direction;
  Expr width;
  const GateWeights& recurrent;
  /// [width, gates * width] and [gates * width].
  Array weights;
  Array bias;
  std::span<const Activation> activations;

  Array gates(const Array& all, int64_t first, int64_t count = 1) const {
    return all.slice(all.rank() - 1, width * first, width * count);
  }
  Array recurrence(const Array& state, int64_t first, int64_t count) const {
    return recurrent.product(state, gates(weights, first, count), direction) + gates(bias, first, count);
  }
  Array activate(size_t k, const Array& x) const {
    return activations[k](call.has("clip") ? clip(x, -call.real("clip", 0), call.real("clip", 0)) : x);
  }
};

/// The next states, of which the first is the output, from the weighted input and the last states.
using Step = Arrays (*)(const Cell& cell, const Array& input, const Arrays& states);

Arrays simpleStep(const Cell& cell, const Array& input, const Arrays& states) {
  return {cell.activate(0, input + cell.recurrence(states[0], 0, 1))};
}

Arrays gatedStep(const Cell& cell, const Array& input, const Arrays& states) {
  const Array& hidden = states[0];
  const bool resetsLate = cell.call.integer("linear_before_reset", 0) != 0;
  const Array recurrent = cell.recurrence(hidden, 0, resetsLate ? 3 : 2);
  const Array update = cell.activate(0, cell.gates(input, 0) + cell.gates(recurrent, 0));
  const Array reset = cell.activate(0, cell.gates(input, 1) + cell.gates(recurrent, 1));
  const Array memory = resetsLate ? reset * cell.gates(recurrent, 2) : cell.recurrence(reset * hidden, 2, 1);
  return {(1 - update) * cell.activate(1, cell.gates(input, 2) + memory) + update * hidden};
}

Arrays memoryStep(const Cell& cell, const Array& input, const Arrays& states) {
  const Call& call = cell.call;
  const Array sums = input + cell.recurrence(states[0], 0, 4);
  const auto gate = [&](int64_t k, const Array& memory) {
    if (!call.hasInput(7)) return cell.activate(0, cell.gates(sums, k));
    const Array peepholes = call[7].requireShape({call[1].size(0), cell.width * 3}, "its peepholes");
    return cell.activate(0, cell.gates(sums, k) + cell.gates(peepholes.at(0, cell.direction), k) * memory);
  };
  const Array admit = gate(0, states[1]);
  const Array keep = call.flag("input_forget") ? 1 - admit : gate(2, states[1]);
  const Array memory = keep * states[1] + admit * cell.activate(1, cell.gates(sums, 3));
  return {gate(1, memory) * cell.activations[2](memory), memory};
}

struct Network {
  Step step;
  int64_t gateCount;
  size_t stateCount;
  Names defaultActivations;
  bool isQuantized = false;
};

std::vector<Activation> activationsOf(const Call& call, const Network& network, size_t directions) {
  const Names& defaults = network.defaultActivations;
  const Names names = call.has("activations") ? call.get<Names>("activations") : concatenated(defaults, defaults);
  // The standard's own default lists two directions' worth for one.
  if (names.size() != 2 * defaults.size()) expectLength(names.size(), directions * defaults.size(), "activations");
  Coefficients alphas(call.reals("activation_alpha"));
  Coefficients betas(call.reals("activation_beta"));
  return mapped(names, [&](const std::string& name) { return activationNamed(name, alphas, betas); });
}

/// The outputs of all steps, then the last states. `inputs` is [steps, batch, gates * width].
Arrays runDirection(const Cell& cell, Step step, const Array& inputs, const Arrays& initial, bool backward) {
  const Call& call = cell.call;
  const Expr steps = inputs.size(0);
  Arrays results = buildLoop(call.builder(), steps, 1, initial, [&](Expr turn, const Arrays& states) {
    const Expr time = backward ? steps - 1 - turn : turn;
    Turn next{step(cell, inputs.at(0, time), states)};
    next.stacked = {next.carried[0]};
    if (!call.hasInput(4)) return next;
    const Array lengths = call[4].requireShape({inputs.size(1)}, "its lengths").cast(DType::I64);
    const Array active = stack({lengths > time}, 1);
    next.stacked[0] = where(active, next.carried[0], 0);
    for (size_t k = 0; k < states.size(); ++k) next.carried[k] = where(active, next.carried[k], states[k]);
    return next;
  });
  // As in ONNX Runtime, an item of no steps ends with zeros, whatever it started with.
  for (Array& state : std::span(results).first(call.hasInput(4) ? initial.size() : 0)) {
    state = where(stack({call[4] > 0}, 1).broadcastTo(state.shape()), state, 0);
  }
  if (backward) results.back() = results.back().reversed(0);
  std::ranges::rotate(results, results.end() - 1);
  return results;
}

Data recur(const Call& call, const Network& network) {
  const bool batchFirst = call.flag("layout");
  const auto inLayout = [&](const Array& x) { return batchFirst ? x.moveAxis(0, 1) : x; };
  const std::string_view direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  Array x = inLayout(call.input(0, 3));
  // The steps after the longest item have no say in the scale.
  if (network.isQuantized && call.hasInput(4))
    x = where(x.positions(0) < call.input(4, 1).cast(DType::I64).reduce(ScalarOp::Max, {0}), x, 0);
  const Expr width = call.input(2, 3).size(network.isQuantized ? 1 : 2);
  if (call.has("hidden_size"))
    call.builder().requireEqual(call.count("hidden_size"), width, "its hidden_size and its weights' width");
  if (call.real("clip", 1) <= 0) throw UserError("its clip must be positive");
  // It only said whether the first output may be left out.
  if (call.opset() < 7 && !network.isQuantized) call.disregard({"output_sequence"});
  const Expr rows = width * network.gateCount;
  const auto orZeros = [&](size_t k, const Shape& shape, const char* what) {
    if (!call.hasInput(k)) return x.like(0.0).broadcastTo(shape);
    return (k >= 5 ? inLayout(call.input(k, 3)) : call[k]).requireShape(shape, what);
  };
  const GateWeights inputWeights(call, 1, {directions, rows, x.size(2)}, network.isQuantized);
  const GateWeights recurrentWeights(call, 2, {directions, rows, width}, network.isQuantized);
  const Array biases = orZeros(3, {directions, rows * 2}, "its biases");
  const std::vector<Activation> activations = activationsOf(call, network, directions);
  const size_t functions = network.defaultActivations.size();

  const std::vector<Arrays> runs = mapped(counting(directions), [&](size_t d) {
    const Arrays bias = biases.at(0, d).split(0, {rows, rows});
    const Cell cell{call,
                    d,
                    width,
                    recurrentWeights,
                    recurrentWeights.matrixOf(d),
                    bias[1],
                    std::span(activations).subspan(d * functions, functions)};
    const Arrays initial = mapped(counting(network.stateCount), [&](size_t k) {
      return orZeros(5 + k, {directions, x.size(1), width}, "its initial state").at(0, d);
    });
    const Array inputs = inputWeights.product(x, inputWeights.matrixOf(d), d) + bias[0];
    return runDirection(cell, network.step, inputs, initial, d == 1 || direction == "reverse");
  });
  return mapped(counting(1 + network.stateCount), [&](size_t k) {
    const Array both = stack(mapped(runs, [&](const Arrays& run) { return run[k]; }), k == 0 ? 1 : 0);
    return batchFirst ? both.moveAxis(both.rank() - 2, 0) : both;
  });
}

}  // namespace

void addRecurrent(OperatorTable& table) {
  table.addArithmetic({
      {"GRU", [](const Call& call) { return recur(call, {gatedStep, 3, 1, {"Sigmoid", "Tanh"}}); }},
      {"LSTM", [](const Call& call) { return recur(call, {memoryStep, 4, 2, {"Sigmoid", "Tanh", "Tanh"}}); }},
      {"RNN", [](const Call& call) { return recur(call, {simpleStep, 1, 1, {"Tanh"}}); }},
      {"com.microsoft.DynamicQuantizeLSTM",
       [](const Call& call) { return recur(call, {memoryStep, 4, 2, {"Sigmoid", "Tanh", "Tanh"}, true}); }},
  });
}

}  // namespace ingot::frontend
