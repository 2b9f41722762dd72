#include "compiler/graph/rewriter.hpp"

#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/verifier.hpp"

namespace ingot::test {

TEST_CASE("A branch that a pinned size decides still binds the sizes of its results") {
  Builder builder;
  const Expr length = Expr::symbol("length", {0, 9});
  const Value x = builder.input({"x", {length}}, {DType::F32, {length}});
  const auto padded = [&](int64_t amount) {
    return builder.block({}, [&](const Values&) { return Values{builder.pad(x, {amount}, {0}, {})}; });
  };
  const Value chosen = builder.addWithEffects(op::If{equal(length, 1), padded(2), padded(5)}, {},
                                              {{DType::F32, {builder.newSymbol("either", {0, 14})}}})[0];
  const Graph graph = builder.finish({"y"}, {builder.map(ScalarOp::Add, {chosen, builder.scalar(DType::F32, 1)})});

  const Graph pinned = Rewriter::withSizes(
      graph, [&](const Atom& symbol) { return &symbol == length.atom() ? std::optional(Expr(1)) : std::nullopt; });
  verify(pinned, "pinning");
  CHECK(evaluate(pinned, {Tensor(DType::F32, {1})})[0].count() == 3);
}

}  // namespace ingot::test
