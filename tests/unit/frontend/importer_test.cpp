// What the importer makes of a model, short of compiling it. tests/e2e compares operators' results with ONNX Runtime.
#include "frontend_onnx/importer.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "compiler/graph/printer.hpp"
#include "compiler/passes/passes.hpp"
#include "tests/unit/frontend/import.hpp"

namespace ingot::test {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string resultType(const Graph& graph) { return text(graph.body.results[0].type()); }

template <typename Operation>
size_t countOf(const Graph& graph) {
  return std::ranges::count_if(graph.body.nodes, [](const Node* node) { return node->as<Operation>() != nullptr; });
}

/// The cause and the fix.
std::string refusalOf(const std::string& graph, const ImportOptions& options = {}) {
  try {
    import(graph, options);
  } catch (const UserError& error) {
    return text(error.what(), "; ", error.fix());
  }
  return "it was imported";
}

}  // namespace

TEST_CASE("A chain that computes a shape leaves only a view") {
  const Graph graph = import(R"((float[b, s, 12] x) => (float[] y) <int64[1] rest = {-1}, int64[1] heads = {3}> {
    leading = Shape<end = 2>(x)
    target = Concat<axis = 0>(leading, heads, rest)
    y = Reshape(x, target)
  })");
  CHECK(resultType(graph) == "float32[b, s, 3, 4]");
  CHECK(graph.body.nodes.size() == 1);
}

TEST_CASE("Rows of a position table have the length that was asked for") {
  const Graph graph = import(R"((float[s] x, float[p] past, float[448] table) => (float[] y) {
    start = Shape(past)
    length = Shape(x)
    end = Add(start, length)
    rows = Slice(table, start, end)
    y = Add(x, rows)
  })");
  CHECK(resultType(graph) == "float32[s]");
}

TEST_CASE("Flags pin, rename and fill in inputs") {
  const std::string model = "(float[b, 4] x, int64[1] axes) => (float[] y) { y = Unsqueeze(x, axes) }";
  CHECK_THROWS_AS(import(model), NeedsConstants);
  CHECK_THAT(refusalOf(model),
             ContainsSubstring(R"(node "y" (Unsqueeze, opset 21))") && ContainsSubstring("--const axes=FILE"));
  const std::map<std::string, Tensor> constants = {{"axes", Tensor(DType::I64, {1})}};
  CHECK(resultType(import(model, {.dimensions = {{"b", {5, 5}}}, .constants = constants})) == "float32[1, 5, 4]");
  CHECK(resultType(import(model, {.shapes = {{"x", {2, "w"}}}, .constants = constants})) == "float32[1, 2, w]");
  CHECK_THAT(refusalOf(model, {.dimensions = {{"batch", {5, 5}}}}), ContainsSubstring(R"(use one of "b")"));
}

TEST_CASE("Nodes out of order are sorted, and a cycle is refused") {
  CHECK(countOf<op::Map>(import("(float[2] x) => (float[2] y) { y = Exp(a)  a = Neg(x) }")) == 2);
  CHECK_THAT(refusalOf("(float[2] x) => (float[2] y) { y = Add(x, a)  a = Neg(y) }"), ContainsSubstring("cycle"));
  CHECK_THAT(refusalOf("(float[2] x) => (float[2] y) { y = Add(x, a) }"),
             ContainsSubstring(R"(nothing defines the tensor "a")"));
  CHECK_THAT(refusalOf("(float[2] x) => (float[2] y) { y = Exp(x)  y = Neg(x) }"), ContainsSubstring("defined twice"));
}

TEST_CASE("An operator that no output needs may be unknown") {
  CHECK(countOf<op::Map>(import("(float[2] x) => (float[2] y) { a = local.Warp(x)  y = Exp(x) }")) == 1);
}

TEST_CASE("Of two branches that differ in rank, the one that fits the rest stays") {
  const std::string start =
      R"((float[b, 4, n] x) => (float[] y) <int64[1] one = {1}, int64[1] last = {2}, float[1, 4] w = {1, 2, 3, 4}> {
    length = Shape<start = 2>(x)
    single = Equal(length, one)
    a = If(single) <then_branch = t() => (float[] r) { r = Squeeze(x, last) }, else_branch = e() => (float[] r) { r = Identity(x) }>
  )";
  const Graph graph = import(start + "y = Gemm<transB = 1>(a, w) }");
  CHECK(resultType(graph) == "float32[b, 1]");
  CHECK(countOf<op::If>(graph) == 0);
  CHECK(countOf<op::If>(import(start + "y = Exp(a) }")) == 1);
}

TEST_CASE("Quantized products multiply unsigned bytes by signed ones") {
  const std::string start =
      R"((float[b, 2, 1, 2] x, uint8[b, 2, 1, 2] u, int8[2, 2, 1, 1] w, uint8[2, 2] m) => (float[] y)
    <float s = {0.5}, float[2] each = {1, 2}, int8 z = {3}, uint8 uz = {7}> {
    q = QuantizeLinear(x, s, z)
    a = DequantizeLinear(q, s, z)
  )";
  const auto operandTypes = [&](const std::string& rest) {
    const Graph graph = import(start + rest + '}');
    const Node* first = *std::ranges::find_if(graph.body.nodes, &Node::as<op::Contract>);
    return text(first->inputs[0].dtype(), " * ", first->inputs[1].dtype());
  };
  for (const char* rest :
       {"f = DequantizeLinear<axis = 0>(w, each)  y = Conv(a, f)",
        "f = DequantizeLinear<axis = 1>(m, each)  y = MatMul(a, f)", "y = MatMulInteger(u, m, uz, uz)",
        "y = QLinearMatMul(u, s, uz, m, s, uz, s, uz)", "y = QLinearConv(q, s, z, w, s, z, s, z)"}) {
    CHECK(operandTypes(rest) == "uint8 * int8");
  }
  // These scales vary along the sum.
  CHECK(operandTypes("f = DequantizeLinear<axis = 0>(m, each)  y = MatMul(a, f)") == "float32 * float32");
}

TEST_CASE("Each attention operator becomes one attention node") {
  const std::string start =
      R"((float[b, s, 32] x, float[b, s, 16] k, float[b, 1, p, 16] past, float[2, b, 2, p, 16] both,
    float[32, 96] w, float[96] bias, int32[b, t] mask, bool[b, 1, s, t] kept, int32[b] ends, int32 total) => (float[] y) {
  )";
  for (const char* node :
       {"y = Attention<q_num_heads = 2, kv_num_heads = 1, is_causal = 1, softcap = 30.0>(x, k, k, kept, past, past)",
        "y = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(x, w, bias, mask, both)",
        "y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, bias, ends)",
        "y = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(x, k, k, past, past, ends, total)"}) {
    INFO(node);
    const Graph graph = recogniseAttention(import(start + node + '}'));
    CHECK(countOf<op::Attention>(graph) == 1);
    CHECK(countOf<op::Reduce>(graph) == 0);
  }
}

TEST_CASE("A tensor whose bytes do not match its shape is refused") {
  CHECK_THAT(refusalOf("(float[3] x) => (float[3] y) <float[3] w = {1, 2}> { y = Add(x, w) }"),
             ContainsSubstring(R"(tensor "w": it has 8 bytes, but float32[3] takes 12)"));
}

TEST_CASE("Invalid models that fuzzing found are refused") {
  CHECK_THAT(refusalOf("(float[3] x, int4[1] i) => (float[] y) { y = Gather(x, i) }"),
             ContainsSubstring("not supported on int4"));
}

TEST_CASE("Models past the limits on rank, size and nesting are refused") {
  CHECK_THAT(refusalOf("(float[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1] x) => (float[] y) { y = Exp(x) }"),
             ContainsSubstring("the most is 16"));
  CHECK_THAT(refusalOf("() => (float[] y) <int64[2] s = {2000000000, 2000000000}> { y = ConstantOfShape(s) }"),
             ContainsSubstring("too large"));
  CHECK_THAT(refusalOf(R"((float[2] x) => (float[2] y) { y = local.Again(x) }
                          <domain: "local", opset_import: ["local": 1]> Again(a) => (b) { b = local.Again(a) })"),
             ContainsSubstring("a function calls itself"));
}

}  // namespace ingot::test
