// Attention on wgmma, in the interpreter, with masks that exports compute from positions.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "compiler/graph/evaluator.hpp"
#include "compiler/support/text.hpp"
#include "tests/unit/codegen/forced_options.hpp"
#include "tests/unit/codegen/random_graph.hpp"
#include "tests/unit/frontend/import.hpp"
#include "tests/unit/interpreter/interpreter.hpp"
#include "tools/host/comparison.hpp"

namespace ingot::test {
namespace {

using Options = std::map<std::string, int64_t>;

// Each defines `masked`, from `scores` and the positions `rows` and `columns`.
constexpr const char* kOpen = "masked = Identity(scores)";
constexpr const char* kCausal = "seen = LessOrEqual(columns, rows)  masked = Where(seen, scores, lowest)";
constexpr const char* kWindow = R"(
    gap = Sub(rows, columns)  near = Less(gap, window)  past = GreaterOrEqual(gap, zero)  seen = And(near, past)
    bias = Where(seen, nothing, lowest)  masked = Add(scores, bias))";
constexpr const char* kPadded = R"(
    past = LessOrEqual(columns, rows)  real = Cast<to = 9>(given)  seen = And(past, real)
    bias = Where(seen, nothing, lowest)  masked = Add(scores, bias))";
constexpr const char* kTriangle = R"(
    sizes = Shape<start = 2>(scores)  full = Expand(lowest, sizes)  start = Sub(keys, queries)  above = Add(start, one)
    bias = Trilu(full, above)  masked = Add(scores, bias))";
constexpr const char* kCapped = "masked = Tanh(scores)";

/// Two heads share their keys and values. The queries are the last positions.
Graph attention(const std::string& masking, int64_t width) {
  const std::string row = text(", ", width, "] ");
  return import(text("(float16[1, 2, m", row, "q16, float16[1, 1, n", row, "k16, float16[1, 1, n", row,
                     R"(v16, int64[n] given) => (float[] y)
      <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 window = {150}, int64[1] axis = {1},
       float root = {0.5}, float half = {0.5}, float nothing = {0}, float lowest = {-3.4028234e38}> {
    q = Cast<to = 1>(q16)  k = Cast<to = 1>(k16)  v = Cast<to = 1>(v16)
    ofQueries = Shape(q)  queries = Gather(ofQueries, two)  ofKeys = Shape(k)  keys = Gather(ofKeys, two)
    first = Sub(keys, queries)  columns = Range(zero, keys, one)  own = Range(zero, queries, one)
    positions = Add(own, first)  rows = Unsqueeze(positions, axis)
    turned = Transpose<perm = [0, 1, 3, 2]>(k)  small = Mul(turned, root)
    products = MatMul(q, small)  scores = Mul(products, half)
    )",
                     masking, "  weights = Softmax(masked)  y = MatMul(weights, v) }"));
}

std::vector<Tensor> inputsFor(const Graph& graph, int64_t queries, int64_t keys) {
  std::mt19937_64 random(queries);
  std::vector<Tensor> inputs =
      randomInputs(graph, random, {{graph.inputs[0].shape[2], queries}, {graph.inputs[1].shape[2], keys}});
  std::ranges::fill(elementsOf<int64_t>(inputs[3]), 1);
  return inputs;
}

LoweredModel lowered(const Graph& graph, Options forced) {
  forced.emplace("crews", 1);
  return lowerForcing(graph,
                      {.target = Target::Cuda, .precision = Precision::F16, .verify = true, .forcedOptions = forced});
}

std::string verdictOn(const Tensor& actual, const Tensor& expected) {
  return findMismatch(actual, expected, {2e-3, 2e-3}).value_or("agrees");
}

}  // namespace

TEST_CASE("Attention by crews follows each kind of mask") {
  const std::vector<std::tuple<const char*, int64_t, Options>> cases = {
      {kOpen, 40, {{"rows", 192}, {"keys", 64}}},
      {kCausal, 16, {{"rows", 64}, {"keys", 64}, {"pairs", 1}, {"stages", 2}}},
      {kCausal, 72, {{"rows", 128}, {"keys", 128}, {"pairs", 0}, {"turns", 0}}},
      {kWindow, 8, {{"rows", 64}, {"keys", 64}, {"pairs", 0}, {"stages", 3}}},
      {kTriangle, 8, {{"rows", 128}, {"keys", 64}, {"pairs", 1}}},
      {kCapped, 8, {{"rows", 64}, {"keys", 128}}}};
  for (const auto& [masking, width, forced] : cases) {
    const Graph graph = attention(masking, width);
    const LoweredModel model = lowered(graph, forced);
    for (const auto& [queries, keys] : {std::pair{130, 290}, {70, 3}, {2, 0}}) {
      INFO(masking << "\n" << queries << " queries, " << keys << " keys");
      const std::vector<Tensor> inputs = inputsFor(graph, queries, keys);
      CHECK(verdictOn(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0]) == "agrees");
    }
  }
}

TEST_CASE("Attention by crews follows padding on the left, on the right and in the middle") {
  const auto [first, end] = GENERATE(std::pair{0, 150}, std::pair{190, 260}, std::pair{70, 71}, std::pair{0, 260});
  const Graph graph = attention(kPadded, 8);
  std::vector<Tensor> inputs = inputsFor(graph, 140, 260);
  std::ranges::fill(elementsOf<int64_t>(inputs[3]).subspan(first, end - first), 0);
  const LoweredModel model = lowered(graph, {{"rows", 64}, {"keys", 64}});
  CHECK(verdictOn(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0]) == "agrees");
}

TEST_CASE("Attention by crews fetches no block that the mask hides") {
  const auto [masking, fetched] = GENERATE(std::pair{kOpen, 36}, std::pair{kCausal, 21}, std::pair{kPadded, 21},
                                           std::pair{kTriangle, 21}, std::pair{kWindow, 18});
  const Graph graph = attention(masking, 8);
  const LoweredModel model = lowered(graph, {{"rows", 64}, {"keys", 64}});
  Census census;
  interpret(model, 0, inputsFor(graph, 384, 384), &census);
  INFO(masking);
  // For each head, six blocks of queries, and the keys and the values of each block that they see.
  CHECK(census[kernel::Op::CopyTile] == 2 * (6 + (2 * fetched)));
}

TEST_CASE("Attention by crews is right for huge scores, and for NaN behind the mask") {
  const Graph graph = attention(kPadded, 8);
  const LoweredModel model = lowered(graph, {{"rows", 64}, {"keys", 64}});
  std::vector<Tensor> inputs = inputsFor(graph, 5, 140);
  elementsOf<int64_t>(inputs[3])[130] = 0;
  for (const int64_t k : {0, 1, 2}) {
    inputs[0].set(k, Scalar::ofReal(DType::F16, 60000));
    inputs[1].set(8 + k, Scalar::ofReal(DType::F16, 50016));
  }
  const Tensor expected = evaluate(graph, inputs)[0];
  CHECK(verdictOn(interpret(model, 0, inputs)[0], expected) == "agrees");
  inputs[2].set((130 * 8) + 3, Scalar::ofReal(DType::F16, NAN));
  CHECK(verdictOn(interpret(model, 0, inputs)[0], expected) == "agrees");
}

TEST_CASE("Attention by crews is right where the first keys' scores are hugely negative") {
  const Graph graph = attention(kOpen, 8);
  std::vector<Tensor> inputs = inputsFor(graph, 2, 128);
  for (int64_t k = 0; k < inputs[0].count(); ++k) inputs[0].set(k, Scalar::ofReal(DType::F16, 60000));
  for (int64_t k = 0; k < inputs[1].count(); ++k) inputs[1].set(k, Scalar::ofReal(DType::F16, k / 8 < 64 ? -49152 : 0));
  const LoweredModel model = lowered(graph, {{"rows", 64}, {"keys", 64}});
  CHECK(verdictOn(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0]) == "agrees");
}

}  // namespace ingot::test
