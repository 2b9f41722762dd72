#include "tests/unit/codegen/random_trial.hpp"

#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/printer.hpp"
#include "compiler/precision/apply_forms.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/codegen/enclosing_evaluator.hpp"
#include "tools/driver/layer_forms.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

using Tensors = std::vector<Tensor>;

constexpr double kTolerance = 1e-4;

void drawLossyForms(Trial& trial, std::mt19937_64& random) {
  using enum Precision;
  constexpr std::array kForms = {"f16",          "bf16",  "int8",  "int8:16:affine", "int4",           "int4:8:affine",
                                 "int4:channel", "mxfp8", "mxfp4", "ternary",        "ternary:sparse", "lowrank:3"};
  constexpr std::array kPrecisions = {Full, Full, Full, Tf32, F16, F16, Bf16, Int8, Int8};
  CompileOptions& options = trial.options;
  options.precision = kPrecisions[random() % kPrecisions.size()];
  if (options.precision == Tf32 && !isForGpu(options.target)) options.precision = Bf16;
  if (options.precision == Full || (options.precision != Int8 && random() % 2 == 0))
    options.weights = WeightForm::parse(kForms[random() % kForms.size()]);
  if (options.precision == F16 && random() % 4 == 0) options.accumulation = Accumulation::parse("f16:64");
  trial.hasFixedRanges = options.precision == Int8 && random() % 2 == 0;
  trial.traits.hasLayer = true;
}

CompileOptions optionsFor(const Trial& trial, const RandomGraph& drawn) {
  CompileOptions options = trial.options;
  options.states = drawn.states;
  if (!trial.hasFixedRanges) return options;
  const Graph exposed = withLayersExposed(drawn.graph);
  for (const Layer& layer : layersOf(exposed)) {
    if (!layer.isLookup()) options.plan.layers[layer.id].range = Range{-1, 1.5};
  }
  return options;
}

std::string describe(const Trial& trial) {
  const CompileOptions& options = trial.options;
  return text(
      "--compute ", options.precision, options.weights ? text(" --weights ", *options.weights) : "",
      options.accumulation ? text(" --accumulate ", *options.accumulation) : "",
      options.forcedOptions.contains("variant") ? text(" --option variant=", options.forcedOptions.at("variant")) : "",
      options.cpu.empty() ? "" : " --cpu " + options.cpu,
      options.randomOptionsSeed ? text(" --random-options ", *options.randomOptionsSeed) : "");
}

std::string describeLaunches(Schedule& schedule) {
  std::string lines;
  forEachLaunch(schedule.steps, [&](const step::Launch& launch) {
    const auto setting = [](const auto& option) { return text(option.first, '=', option.second); };
    lines += text("launch ", launch.generator, ": ", join(mapped(launch.options, setting)), '\n');
  });
  return lines;
}

/// Knows what the calls since the session's start should give.
///
/// An output passes if it is near the evaluator's. Where rounding can do more than that, one that is not gets a second
/// hearing: each element must be near what interval arithmetic allows it.
class Oracle {
 public:
  Oracle(const Trial& trial, const RandomGraph& drawn, const CompiledModel& compiled)
      : trial_(trial), drawn_(drawn), lowered_(withLayersExposed(drawn.graph)) {
    LayerForms forms;
    for (const LayerRecord& layer : compiled.layers) {
      if (layer.form != LayerForm{}) forms[layer.id] = layer.form;
    }
    lowered_ = applyForms(lowered_, forms);
    hasForms_ = !forms.empty();
    for (const StateNames& state : drawn.states)
      stateInputs_.push_back(std::ranges::find(drawn.graph.inputs, state.first, &Input::name) -
                             drawn.graph.inputs.begin());
  }

  /// Those that the caller passes.
  Tensors withoutStates(const Tensors& inputs) const { return picked(inputs, otherAxes(inputs.size(), stateInputs_)); }
  size_t callCount() const { return calls_.size(); }
  void rewind(size_t callCount) { calls_.resize(callCount); }

  /// Of the states among the inputs, only the first call's shapes matter.
  void judge(Tensors inputs, bool hasExtremes, const Tensors& actual) {
    for (const size_t k : stateInputs_) inputs[k] = Tensor(inputs[k].type(), inputs[k].shape());
    if (!calls_.empty()) inputs = withStatesOf(calls_.back().outputs, inputs);
    calls_.push_back({inputs, evaluate(hasForms_ ? lowered_ : drawn_.graph, inputs), hasExtremes});

    EnclosingEvaluator encloser(precisionBetweenLayers(trial_.options));
    Tensors allowed;
    for (size_t k = 0; k < actual.size(); ++k) {
      const Tensor& expected = calls_.back().outputs[k];
      INFO("output " << k << ": " << describeType(expected));
      std::optional<std::string> mismatch = findMismatch(actual[k], expected, {kTolerance, kTolerance});
      if (mismatch && isSensitive()) {
        if (allowed.empty()) allowed = encloseCalls(encloser);
        mismatch = encloser.findMismatch(actual[k], allowed[k], kTolerance);
      }
      CHECK(mismatch.value_or("agrees") == "agrees");
    }
  }

 private:
  struct Call {
    Tensors inputs;
    Tensors outputs;
    bool hasExtremes = false;
  };

  bool isSensitive() const {
    return trial_.traits.isLarge || trial_.traits.hasExtremeWeights || trial_.options.precision != Precision::Full ||
           std::ranges::any_of(calls_, &Call::hasExtremes);
  }

  Tensors withStatesOf(const Tensors& outputs, const Tensors& inputs) const {
    return placed(inputs, stateInputs_, {outputs.end() - std::ssize(stateInputs_), outputs.end()});
  }

  Tensors encloseCalls(EnclosingEvaluator& encloser) const {
    Tensors outputs;
    for (const Call& call : calls_)
      outputs = encloser.run(lowered_, outputs.empty() ? call.inputs : withStatesOf(outputs, call.inputs));
    return outputs;
  }

  const Trial& trial_;
  const RandomGraph& drawn_;
  /// With the layers in their forms, which defines what those compute.
  Graph lowered_;
  bool hasForms_ = false;
  std::vector<size_t> stateInputs_;
  std::vector<Call> calls_;
};

/// States start empty, and their other sizes stay as they are until the session is reset.
Sizes nextSizes(const RandomGraph& drawn, const Sizes& last, std::mt19937_64& random) {
  Sizes sizes;
  for (const auto& [size, largest] : drawn.freeSizes) sizes[size] = randomSizeUpTo(largest, random);
  for (const Input& input : drawn.graph.inputs) {
    if (std::ranges::count(drawn.states, input.name, &StateNames::first) == 0) continue;
    for (const Expr size : input.shape) {
      if (!size.isConstant()) sizes[size] = last.contains(size) ? last.at(size) : sizes[size];
    }
  }
  return sizes;
}

}  // namespace

Trial Trial::plain(uint64_t seed, Target target, Repertoire repertoire) {
  Trial trial{seed, {repertoire}, {.target = target, .verify = true, .randomOptionsSeed = seed}};
#ifdef __x86_64__
  // Narrower vectors than this machine's own.
  if ((target == Target::Cpu || target == Target::C) && seed % 3 != 0)
    trial.options.cpu = seed % 3 == 1 ? "x86-64-v3" : "x86-64-v2";
#endif
  return trial;
}

Trial Trial::drawn(uint64_t seed, Target target) {
  std::mt19937_64 random(~seed);
  const auto oneIn = [&](uint64_t odds) { return random() % odds == 0; };
  Trial trial = plain(seed, target, oneIn(16) ? Repertoire::Images : Repertoire::Wide);
  if (oneIn(2)) trial.options.randomOptionsSeed.reset();
  trial.traits.isUnbounded = oneIn(2);
  trial.traits.isLarge = oneIn(6);
  trial.traits.hasState = oneIn(5);
  trial.hasExtremeInputs = oneIn(2);
  if (oneIn(4)) {
    drawLossyForms(trial, random);
  } else {
    trial.traits.hasExtremeWeights = oneIn(12);
  }
  // The sizes that are drawn are too small to pick the variants for large ones.
  if (!trial.options.randomOptionsSeed && oneIn(2)) trial.options.forcedOptions = {{"variant", random() % 4}};
  return trial;
}

Schedule run(const Trial& trial) {
  const RandomGraph drawn = randomGraph(trial.seed, trial.traits);
  INFO("seed " << trial.seed << ", " << describe(trial) << '\n' << drawn.graph);
  CompiledModel compiled = compileGraph(drawn.graph, optionsFor(trial, drawn));
  INFO(describeLaunches(compiled.schedule));
  PackageSession session(compiled, {.threads = std::array{1, 2, 1, 2, 7}[trial.seed % 5]});
  Oracle oracle(trial, drawn, compiled);

  std::mt19937_64 random(trial.seed);
  Sizes sizes;
  int64_t lengthBefore = 0;
  for (int call = 0; call < (drawn.states.empty() ? 3 : kMostCalls); ++call) {
    // What a call that is taken back leaves in the buffers must not matter.
    if (drawn.states.empty() || random() % 6 == 0) {
      oracle.rewind(0);
    } else if (drawn.canRewind && lengthBefore > 0 && random() % 2 == 0) {
      REQUIRE(ingot_session_rewind(&session.handle(), lengthBefore) == INGOT_OK);
      oracle.rewind(oracle.callCount() - 1);
    }
    const bool isFirst = oracle.callCount() == 0;
    lengthBefore = isFirst ? 0 : ingot_session_length(&session.handle());
    sizes = nextSizes(drawn, isFirst ? Sizes{} : sizes, random);
    Tensors inputs = randomInputs(drawn.graph, random, sizes);
    const bool hasExtremes = trial.hasExtremeInputs && call > 0 && (drawn.states.empty() || random() % 2 == 0);
    for (Tensor& input : inputs) {
      if (hasExtremes && random() % 2 == 0) addExtremes(input, random);
    }
    INFO("call " << call << " after " << oracle.callCount() << " with "
                 << join(mapped(drawn.freeSizes,
                                [&](const auto& free) { return text(free.first, '=', sizes[free.first]); }))
                 << (hasExtremes ? " and extreme values" : ""));
    if (!isFirst) session.bind(oracle.withoutStates(inputs));
    oracle.judge(inputs, hasExtremes, isFirst ? session.run(oracle.withoutStates(inputs)) : session.runOn());
  }
  return std::move(compiled.schedule);
}

}  // namespace ingot::test
