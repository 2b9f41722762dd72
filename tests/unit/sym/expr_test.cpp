#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_macros.hpp>
#include <random>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/indexing.hpp"
#include "compiler/sym/program.hpp"

namespace ingot::test {
namespace {

constexpr size_t kPoints = 24;

/// An expression, beside the values that plain arithmetic gives it at some points.
struct Sampled {
  Expr expr;
  std::vector<int64_t> values;
};

/// Grows a pool of expressions from a few variables, checking each as it is made.
class Sampler {
 public:
  explicit Sampler(uint64_t seed) : random_(seed) {
    for (const Interval bounds : {Interval{0, kMaxDimension}, Interval{1, 6}, Interval{-9, 9}, Interval{0, 1}}) {
      const Expr symbol = Expr::symbol(text('s', variables_.size()), bounds);
      variables_.push_back(
          sampled(symbol, [&](size_t) { return number(bounds.lo, std::min<int64_t>(bounds.hi, 12)); }));
    }
    pool_ = variables_;
    for (size_t k = 0; k < 3; ++k) {
      const Sampled extent = number(0, 1) == 0 ? constant(number(1, 8)) : times(variables_[1], constant(number(1, 4)));
      variables_.push_back(
          sampled(Expr::index(k, extent.expr), [&](size_t p) { return number(0, extent.values[p] - 1); }));
      pool_.push_back(variables_.back());
      pool_.push_back(extent);
    }
  }

  void grow() {
    const Sampled made = combine(pick(), pick());
    check(made);
    const auto isSmall = [](int64_t value) { return std::abs(value) < 10'000; };
    if (made.expr.terms().size() < 8 && text(made.expr).size() < 200 && std::ranges::all_of(made.values, isSmall)) {
      pool_.push_back(made);
    }
  }

 private:
  int64_t number(int64_t lo, int64_t hi) { return lo + static_cast<int64_t>(random_() % (hi - lo + 1)); }
  Sampled pick() { return number(0, 3) == 0 ? constant(number(-4, 12)) : pool_[random_() % pool_.size()]; }

  static Sampled sampled(Expr expr, const std::function<int64_t(size_t)>& at) {
    return {expr, mapped(counting(kPoints), at)};
  }
  static Sampled constant(int64_t value) { return {value, std::vector(kPoints, value)}; }
  static Sampled times(const Sampled& a, const Sampled& b) {
    return sampled(a.expr * b.expr, [&](size_t p) { return a.values[p] * b.values[p]; });
  }

  Sampled combine(const Sampled& a, const Sampled& b) {
    const auto of = [&](Expr expr, int64_t (*function)(int64_t, int64_t)) {
      return sampled(expr, [&](size_t p) { return function(a.values[p], b.values[p]); });
    };
    using Integer = int64_t;
    const Expr x = a.expr;
    const Expr y = b.expr;
    const bool divides = std::ranges::min(b.values) > 0;
    switch (number(0, divides ? 19 : 11)) {
      case 0: return of(min(x, y), [](Integer m, Integer n) { return std::min(m, n); });
      case 1: return of(max(x, y), [](Integer m, Integer n) { return std::max(m, n); });
      case 2: return of(lessEqual(x, y), [](Integer m, Integer n) -> Integer { return m <= n; });
      case 3: return of(equal(x, y), [](Integer m, Integer n) -> Integer { return m == n; });
      case 4: return of(notEqual(x, y), [](Integer m, Integer n) -> Integer { return m != n; });
      case 5: return of(select(less(x, 3), x, y), [](Integer m, Integer n) { return m < 3 ? m : n; });
      case 6: return of(x - y, [](Integer m, Integer n) { return m - n; });
      case 7:
      case 8: return times(a, b);
      case 9: return substituted(a);
      case 10:
      case 11: return of(x + y, [](Integer m, Integer n) { return m + n; });
      case 12: return of(truncDiv(x, y), [](Integer m, Integer n) { return m / n; });
      case 13: return of(ceilDiv(x, y), divideUp);
      case 14: return of(recombine(floorDiv(x, y) * y + mod(x, y)), [](Integer m, Integer) { return m; });
      case 15: return exactQuotient(x, y) ? of(*exactQuotient(x, y) * y, [](Integer m, Integer) { return m; }) : a;
      case 16:
      case 17: return of(floorDiv(x, y), divideDown);
      default: return of(mod(x, y), [](Integer m, Integer n) { return ((m % n) + n) % n; });
    }
  }

  /// Putting in all the variables' values must leave the value.
  Sampled substituted(const Sampled& a) {
    const size_t point = number(0, kPoints - 1);
    const Expr value = substitute(a.expr, [&](const Atom& atom) -> std::optional<Expr> {
      return std::ranges::find(variables_, Expr::of(&atom), &Sampled::expr)->values[point];
    });
    return {value, std::vector(kPoints, a.values[point])};
  }

  void check(const Sampled& made) const {
    ExprProgram program;
    const ExprProgram::Slot slot = program.slotOf(made.expr);
    const std::vector<int64_t> values = mapped(counting(kPoints), [&](size_t p) {
      for (const Sampled& variable : variables_) {
        if (!variable.expr.isConstant()) program.set(program.slotOf(variable.expr), variable.values[p]);
      }
      program.run();
      return program[slot];
    });
    const auto [least, most] = std::ranges::minmax(made.values);
    INFO(made.expr);
    REQUIRE(values == made.values);
    REQUIRE(Interval{least, most}.within(made.expr.bounds()));
  }

  std::mt19937_64 random_;
  std::vector<Sampled> variables_;
  std::vector<Sampled> pool_;
};

void checkRandomExpressions(uint64_t firstSeed, uint64_t count) {
  for (uint64_t seed = firstSeed; seed < firstSeed + count; ++seed) {
    INFO("seed " << seed);
    Sampler sampler(seed);
    for (int step = 0; step < 60; ++step) sampler.grow();
  }
}

const Expr n = Expr::symbol("n", {0, kMaxDimension});
const Expr m = Expr::symbol("m", {0, kMaxDimension});

}  // namespace

TEST_CASE("Simplified expressions evaluate as the originals do, within their bounds") {
  checkRandomExpressions(0, 1000);
}

TEST_CASE("Many random expressions", "[.][long]") { checkRandomExpressions(uint64_t{Catch::getSeed()} << 20U, 40'000); }

TEST_CASE("Equal polynomials are one expression") {
  CHECK((n + 1) * (m - 2) == m * n - n * 2 + m - 2);
  CHECK(exactQuotient(n * n - 1, n + 1) == n - 1);
  CHECK(!exactQuotient(n * m + 1, n));
  CHECK(strideOf(n * m * 3 + m, n) == m * 3);
  CHECK(!strideOf(floorDiv(n, 2), n));
}

TEST_CASE("A reshape and its reverse leave no division") {
  const Shape shape = {n, 12, m, 64};
  CHECK(unflatten(flatten(anyIndex(shape), shape), shape) == anyIndex(shape));
  const Expr position = Expr::index(0, product(shape));
  CHECK(flatten(unflatten(position, shape), shape) == position);
}

TEST_CASE("An index is known to lie below its symbolic extent") {
  const Expr index = Expr::index(0, n);
  CHECK(provably(inRange(index, n)));
  CHECK(provably(less(index * 2 + 1, n * 2)));
  CHECK(!provably(less(index + 1, n)));
}

TEST_CASE("Broadcasting is not a maximum") {
  const Expr common = broadcastSize(n, m);
  CHECK(substitute(substitute(common, n, 0), m, 1) == 0);
  CHECK(substitute(common, n, 1) == m);
  CHECK(broadcastSize(common, n) == common);
}

TEST_CASE("Bounds saturate, and a constant that overflows is refused") {
  CHECK((n * n * n).bounds() == Interval{0, Interval::kHighest});
  CHECK_THROWS_AS(Expr(Interval::kHighest) + 1, UserError);
}

}  // namespace ingot::test
