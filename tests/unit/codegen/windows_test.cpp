// Convolutions whose windows the copy engine unfolds, in the interpreter.
#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "compiler/graph/evaluator.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tests/unit/codegen/forced_options.hpp"
#include "tests/unit/codegen/random_inputs.hpp"
#include "tests/unit/frontend/import.hpp"
#include "tests/unit/interpreter/interpreter.hpp"
#include "tools/host/comparison.hpp"

namespace ingot::test {
namespace {

/// The first layer leaves 64 channels last, in float16.
Graph twoLayers(const std::vector<int64_t>& kernel, const std::string& attributes) {
  std::mt19937_64 random(1);
  const auto numbers = [&](int64_t count) {
    const Tensor tensor = randomTensor(DType::F32, {count}, random);
    return join(mapped(counting(count), [&](size_t k) { return tensor.get(static_cast<int64_t>(k)).real() / 4; }));
  };
  const std::string sides = join(picked(std::vector<std::string>{"h", "w", "d"}, counting(kernel.size())));
  const int64_t taps = std::accumulate(kernel.begin(), kernel.end(), 1, std::multiplies<>());
  return import(text("(float[n, 2, ", sides, "] x) => (float[] y) <float[64, 2, ", join(std::vector(kernel.size(), 1)),
                     "] first = {", numbers(128), "}, float[32, 64, ", join(kernel), "] second = {",
                     numbers(32 * 64 * taps), "}> { wide = Conv(x, first)  y = Conv <", attributes,
                     "> (wide, second) }"));
}

bool unfolds(const LoweredModel& model) {
  bool found = false;
  forEachStep(model.schedule.steps, [&](const Step& step) {
    const auto* launch = std::get_if<step::Launch>(&step.action);
    found |= launch != nullptr && !launch->tensorMaps.empty() && !launch->tensorMaps[0].windows.empty();
  });
  return found;
}

}  // namespace

TEST_CASE("Windows are split into parts, and summed again around an infinity") {
  const Graph graph = twoLayers({3, 3}, "pads = [1, 1, 1, 1], strides = [1, 2]");
  const LoweredModel model =
      lowerForcing(graph, {.target = Target::Cuda, .verify = true, .forcedOptions = {{"engine", 2}}});
  const Shape& shape = graph.inputs[0].shape;
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs = randomInputs(graph, random, {{shape[0], 2}, {shape[2], 7}, {shape[3], 5}});
  inputs[0].set(0, Scalar::highest(DType::F32));
  CHECK(findMismatch(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0], {1e-5, 1e-5}).value_or("agrees") ==
        "agrees");
}

TEST_CASE("The copy engine unfolds windows") {
  const std::vector<std::pair<std::vector<int64_t>, const char*>> layers = {
      {{3, 3}, "pads = [1, 1, 1, 1]"},
      {{3, 2}, "pads = [0, 1, 1, 0], strides = [2, 3]"},
      {{2, 2}, "pads = [1, 0, 1, 1], dilations = [2, 1]"},
      {{1, 1}, "strides = [2, 2]"},
      {{3}, "pads = [2, 0]"},
      {{1, 2, 2}, "pads = [0, 1, 0, 0, 0, 1]"}};
  int64_t number = 0;
  for (const auto& [kernel, attributes] : layers) {
    INFO(attributes);
    const Graph graph = twoLayers(kernel, attributes);
    const LoweredModel model =
        lowerForcing(graph, {.target = Target::Cuda,
                             .precision = Precision::F16,
                             .verify = true,
                             .forcedOptions = {{"engine", 2}, {"crews", number++ % 3}, {"unfold", 1}}});
    CHECK(unfolds(model));
    std::mt19937_64 random(number);
    Sizes sizes;
    for (const auto& [axis, size] : {std::pair{0, 2}, {2, 7}, {3, 5}, {4, 3}}) {
      if (axis < std::ssize(graph.inputs[0].shape)) sizes[graph.inputs[0].shape[axis]] = size;
    }
    const std::vector<Tensor> inputs = randomInputs(graph, random, sizes);
    CHECK(relativeError(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0]) < 2e-3);
  }
}

}  // namespace ingot::test
