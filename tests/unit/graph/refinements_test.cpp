// Each of these passes changes the graph's form, and not what it computes.
#include "compiler/passes/refinements.hpp"

#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/queries.hpp"
#include "compiler/graph/verifier.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tests/unit/codegen/random_inputs.hpp"
#include "tests/unit/frontend/import.hpp"
#include "tools/host/comparison.hpp"

namespace ingot::test {
namespace {

template <typename Operation>
size_t countOf(const Graph& graph) {
  size_t count = 0;
  forEachNode(graph.body, [&](const Node& node) { count += node.as<Operation>() != nullptr ? 1 : 0; });
  return count;
}

/// `shift` is added to the first input.
void checkAlike(const Graph& before, const Graph& after, double shift = 0) {
  verify(after, "refinement");
  std::mt19937_64 random(1);
  std::vector<Tensor> inputs = randomInputs(before, random);
  for (int64_t k = 0; k < inputs[0].count(); ++k)
    inputs[0].set(k, Scalar::ofReal(inputs[0].type(), inputs[0].get(k).real() + shift));
  CHECK(relativeError(evaluate(after, inputs)[0], evaluate(before, inputs)[0]) < (shift == 0 ? 1e-5 : 2e-3));
}

std::string weights(const std::string& name, const std::vector<int64_t>& shape) {
  std::mt19937_64 random(std::hash<std::string>()(name));
  const Tensor tensor = randomTensor(DType::F32, shape, random);
  const auto elementAt = [&](size_t k) { return tensor.get(static_cast<int64_t>(k)).real(); };
  return text("float[", join(shape), "] ", name, " = {", join(mapped(counting(tensor.count()), elementAt)), '}');
}

}  // namespace

TEST_CASE("Projections to queries, keys and values become one product, whichever have biases") {
  const Graph graph = recogniseAttention(
      import(text("(float[5, 8] x) => (float[5, 6] y) <", weights("wq", {8, 4}), ", ", weights("wk", {8, 4}), ", ",
                  weights("wv", {8, 6}), ", ", weights("bq", {4}), ", ", weights("bv", {6}), R"(, float half = {0.5}> {
      q0 = MatMul(x, wq)  q1 = Add(q0, bq)  q = Mul(q1, half)  k = MatMul(x, wk)  v0 = MatMul(x, wv)  v = Add(bv, v0)
      turned = Transpose(k)  scores = MatMul(q, turned)  shares = Softmax(scores)  y = MatMul(shares, v) })")));
  const Graph merged = mergeProjections(graph);
  CHECK(countOf<op::Contract>(graph) == 3);
  CHECK(countOf<op::Contract>(merged) == 1);
  checkAlike(graph, merged);
}

TEST_CASE("Layers that share their weights, one of them transposed, each merge their own") {
  const Graph graph = recogniseAttention(import(text("(float[5, 4] x) => (float[5, 4] y) <", weights("wq", {4, 4}),
                                                     ", ", weights("wk", {4, 4}), ", ", weights("wv", {4, 4}), R"(> {
      q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
      turned = Transpose(k)  scores = MatMul(q, turned)  shares = Softmax(scores)  z = MatMul(shares, v)
      q2 = Gemm <transB = 1> (z, wq)  k2 = Gemm <transB = 1> (z, wk)  v2 = Gemm <transB = 1> (z, wv)
      turned2 = Transpose(k2)  scores2 = MatMul(q2, turned2)  shares2 = Softmax(scores2)  y = MatMul(shares2, v2) })")));
  const Graph merged = mergeProjections(graph);
  CHECK(countOf<op::Contract>(merged) == 2);
  checkAlike(graph, merged);
}

TEST_CASE("Squares about a fixed centre still sum to infinity") {
  const Graph graph = import(R"((float[1, 1, 64, 64] x) => (float[] y) <float centre = {0.5}, int64[2] axes = {2, 3}> {
      deviation = Sub(x, centre)  squares = Mul(deviation, deviation)  y = ReduceSum(squares, axes) })");
  Tensor x(DType::F32, {1, 1, 64, 64});
  x.set(70, Scalar::ofReal(DType::F32, HUGE_VAL));
  CHECK(evaluate(splitImageSums(graph, ImageSums::Large), {x})[0].get(0).real() == HUGE_VAL);
}

TEST_CASE("Sums over images go line by line, and a variance stays accurate beside a large mean") {
  for (const char* body :
       {"y = GlobalAveragePool(x)", "y = GlobalMaxPool(x)", "y = InstanceNormalization(x, gain, bias)",
        "y = GroupNormalization <num_groups = 2> (x, gain, bias)"}) {
    INFO(body);
    const Graph graph = import(text("(float[2, 4, 40, 56] x) => (float[] y) <", weights("gain", {4}), ", ",
                                    weights("bias", {4}), "> {", body, '}'));
    const Graph split = splitImageSums(graph, ImageSums::Large);
    CHECK(countOf<op::Reduce>(split) > countOf<op::Reduce>(graph));
    checkAlike(graph, split);
    checkAlike(graph, split, 1000);
  }
}

TEST_CASE("A rotary embedding needs no product and no concat") {
  const Graph graph = import(R"((float[3, 8] x, float[3, 1] positions, float[1, 8] rates) => (float[3, 8] y)
      <int64[1] zero = {0}, int64[1] one = {1}, int64[1] half = {4}, int64[1] all = {8}> {
      angles = MatMul(positions, rates)  sines = Sin(angles)
      low = Slice(x, zero, half, one)  high = Slice(x, half, all, one)  negated = Neg(high)
      turned = Concat <axis = 1> (negated, low)  y = Mul(turned, sines) })");
  const Graph dissolved = dissolveTrivialAnchors(graph);
  CHECK(countOf<op::Contract>(dissolved) + countOf<op::Concat>(dissolved) == 0);
  checkAlike(graph, dissolved);
}

TEST_CASE("Heads that share their keys become queries of one head") {
  const Graph graph = recogniseAttention(import(R"(
      (float[2, 6, 1, 8] q, float[2, 2, 1, 9, 8] k, float[2, 2, 1, 9, 8] v, float[2, 6, 1, 9] bias) => (float[] y)
      <int64[5] wide = {2, 2, 3, 9, 8}, int64[4] flat = {2, 6, 9, 8}> {
      k5 = Expand(k, wide)  k4 = Reshape(k5, flat)  v5 = Expand(v, wide)  v4 = Reshape(v5, flat)
      turned = Transpose <perm = [0, 1, 3, 2]> (k4)  scores = MatMul(q, turned)  biased = Add(scores, bias)
      shares = Softmax(biased)  y = MatMul(shares, v4) })"));
  const Graph folded = foldGroupedHeads(graph, 1);
  Shape queries;
  forEachNode(folded.body, [&](const Node& node) {
    if (node.as<op::Attention>()) queries = node.inputs[0].shape();
  });
  CHECK(queries == Shape{2, 2, 3, 8});
  checkAlike(graph, folded);
}

}  // namespace ingot::test
