#include "compiler/graph/builder.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/folding.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/graph/size_inference.hpp"
#include "compiler/graph/verifier.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::test {
namespace {

using enum ScalarOp;
using Numbers = std::vector<double>;

const Expr n = Expr::symbol("n", {0, kMaxDimension});
const Expr m = Expr::symbol("m", {0, kMaxDimension});

Value input(Builder& builder, const Shape& shape, DType type = DType::F32) {
  return builder.input({"x", shape}, {type, shape});
}

Tensor listOf(const Numbers& numbers, DType type = DType::F32) {
  Tensor tensor(type, {std::ssize(numbers)});
  for (size_t k = 0; k < numbers.size(); ++k) tensor.set(k, Scalar::ofReal(type, numbers[k]));
  return tensor;
}

Numbers numbersIn(const Tensor& tensor) {
  return mapped(counting(tensor.count()), [&](size_t k) { return tensor.get(k).real(); });
}

}  // namespace

TEST_CASE("Views that undo one another leave no node") {
  Builder builder;
  const Value x = input(builder, {n, m, 12});
  const Value heads = builder.transpose(builder.reshape(x, {n, m, 3, 4}), {0, 2, 1, 3});
  CHECK(builder.reshape(builder.transpose(heads, {0, 2, 1, 3}), x.shape()) == x);
}

TEST_CASE("Equal nodes are shared, and unused ones dropped") {
  Builder builder;
  const Value x = input(builder, {n});
  const Value y = builder.map(Exp, {x});
  CHECK(builder.map(Exp, {x}) == y);
  CHECK(builder.map(Log, {x}) != y);
  CHECK(builder.finish({"y"}, {y}).body.nodes.size() == 1);
}

TEST_CASE("Arithmetic on sizes stays a formula") {
  Builder builder;
  const Value sizes = builder.concat({builder.sizes({n, m}, {2}), builder.constant(listOf({6}, DType::I64))}, 0);
  const Value doubled = builder.map(Mul, {sizes, builder.scalar(DType::I64, 2)});
  CHECK(builder.readSizes(doubled) == Exprs{n * 2, m * 2, 12});
  CHECK(builder.readSizes(builder.reduce(Mul, sizes, {0})) == Exprs{n * m * 6});
}

TEST_CASE("Small constants are folded, and large ones left to kernels") {
  Builder builder;
  CHECK(numbersIn(*constantOf(builder.map(Neg, {builder.constant(listOf({1, -2}))}))) == Numbers{-1, 2});
  CHECK(builder.map(Neg, {builder.constant(Tensor(DType::F32, {kMaxFoldedElements + 1}))}).as<op::Map>() != nullptr);
}

TEST_CASE("Sizes that may not broadcast are checked when they are known") {
  Builder builder;
  const Value a = input(builder, {n});
  const Graph graph = builder.finish({"y"}, {builder.map(Add, {a, input(builder, {m})})});
  CHECK(numbersIn(evaluate(graph, {listOf({1, 2}), listOf({10})})[0]) == Numbers{11, 12});
  CHECK(evaluate(graph, {listOf({1}), listOf({})})[0].count() == 0);
  CHECK_THROWS_AS(evaluate(graph, {listOf({1, 2}), listOf({1, 2, 3})}), UserError);
  CHECK_THROWS_AS(Builder().broadcast(2, 3), UserError);
}

TEST_CASE("A required equality merges two symbols, and is still checked") {
  const Graph graph =
      buildInferringSizes({{"a", {n}}, {"b", {m}}}, {DType::F32, DType::F32}, [](Builder& builder, const Values& x) {
        builder.requireEqual(x[0].shape()[0], x[1].shape()[0], "the lengths");
        return builder.finish({"y"}, {builder.map(Add, x)});
      });
  CHECK(graph.body.results[0].shape() == Shape{n});
  CHECK_THROWS_AS(evaluate(graph, {listOf({1, 2}), listOf({1})}), UserError);
}

TEST_CASE("A gather counts from the end, and refuses an index beyond it") {
  Builder builder;
  const Value table = builder.constant(listOf({10, 20, 30}));
  const Graph graph =
      builder.finish({"y"}, {builder.gather(table, {input(builder, {n}, DType::I64)}, {{0}, {0}}, {n})});
  CHECK(numbersIn(evaluate(graph, {listOf({-1, 0, -3}, DType::I64)})[0]) == Numbers{30, 10, 10});
  CHECK_THROWS_AS(evaluate(graph, {listOf({3}, DType::I64)}), UserError);
  CHECK_THROWS_AS(evaluate(graph, {listOf({-4}, DType::I64)}), UserError);
}

TEST_CASE("A sort keeps equal elements in order, and takes NaN as the greatest") {
  Builder builder;
  const Value keys = builder.constant(listOf({2, NAN, 1, 2, HUGE_VAL}));
  const auto order = [&](bool descending) {
    return numbersIn(*constantOf(builder.add(op::Sort{0, descending}, {keys}, {DType::I64, {5}})));
  };
  CHECK(order(false) == Numbers{2, 0, 3, 4, 1});
  CHECK(order(true) == Numbers{1, 4, 0, 3, 2});
}

TEST_CASE("The verifier rejects a wrong type and an unbound symbol") {
  const auto negated = [](const Shape& shape) {
    Builder builder;
    return builder.finish({"y"}, {builder.add(op::Map{Neg}, {input(builder, {n})}, {DType::F32, shape})});
  };
  CHECK_NOTHROW(verify(negated({n}), "a test"));
  CHECK_THROWS_AS(verify(negated({n + 1}), "a test"), InternalError);
  Builder builder;
  CHECK_THROWS_AS(verify(builder.finish({"y"}, {builder.iota({}, m)}), "a test"), InternalError);
}

TEST_CASE("Narrow floats have the values that the standard lists") {
  CHECK(Scalar{DType::F8E4M3FN, 0x7e}.real() == 448);
  CHECK(Scalar{DType::F8E4M3FN, 0x01}.real() == 0x1p-9);
  CHECK(Scalar{DType::F8E4M3FNUZ, 0x7f}.real() == 240);
  CHECK(std::isnan(Scalar{DType::F8E4M3FNUZ, 0x80}.real()));
  CHECK(Scalar{DType::F8E5M2, 0xfc}.real() == -HUGE_VAL);
  CHECK(Scalar{DType::F4E2M1, 0xf}.real() == -6);
  CHECK(Scalar::ofReal(DType::F4E2M1, 2.5).real() == 2);
  CHECK(Scalar{DType::I4, 0x8}.integer() == -8);
}

}  // namespace ingot::test
