// The one integer expression type: every shape, stride, index, mask, loop limit and launch size.
//
// An Expr is a sum of products of atoms, kept canonical and interned, so equal forms compare equal by pointer. The
// functions below simplify as they build. Conditions are expressions whose value is 0 or 1.
//
// Divisors must be positive. Where one is 0, which happens in the indices of empty tensors, the result is
// unspecified but nothing traps.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/sym/interval.hpp"

namespace ingot {

struct Atom;
struct Sum;

/// A coefficient times a product of atoms, which are sorted by id.
struct Term {
  int64_t coefficient = 1;
  std::vector<const Atom*> factors;

  bool operator==(const Term&) const = default;
};

class Expr {
 public:
  Expr(int64_t constant = 0);  // NOLINT(google-explicit-constructor): integers are expressions.

  /// A size known only at run time. `serial` tells apart symbols that the compiler made under one name.
  static Expr symbol(const std::string& name, Interval bounds, size_t serial = 0);
  /// A variable that runs over [0, extent).
  static Expr index(size_t number, Expr extent);
  static Expr of(const Atom* atom);
  static Expr of(const Term& term) { return sum({term}, 0); }
  static Expr sum(std::vector<Term> terms, int64_t constant);

  std::span<const Term> terms() const;
  int64_t constantTerm() const;
  bool isConstant() const { return terms().empty(); }
  /// The value of an expression that `isConstant`.
  int64_t value() const;
  /// The atom that this expression is, or null.
  const Atom* atom() const;
  Interval bounds() const;
  /// The symbols and indices that it mentions.
  std::span<const Atom* const> variables() const;
  bool mentions(Expr variable) const;
  bool hasIndices() const;

  /// Creation order: arbitrary, but the same in every run.
  size_t id() const;
  bool operator==(const Expr&) const = default;
  struct Order {
    bool operator()(Expr a, Expr b) const { return a.id() < b.id(); }
  };

 private:
  explicit Expr(const Sum& interned) : sum_(&interned) {}
  const Sum* sum_;
};

using Exprs = std::vector<Expr>;

enum class AtomKind : uint8_t {
  Symbol,
  Index,  // operands: the extent
  FloorDiv,
  Mod,
  Min,
  Max,
  Broadcast,
  NonNegative,
  IsZero,
  NonZero,
  Select,
};

struct Atom {
  AtomKind kind = AtomKind::Symbol;
  Exprs operands;
  std::string name;
  size_t number = 0;
  Interval bounds;
  size_t id = 0;

  bool isVariable() const { return kind == AtomKind::Symbol || kind == AtomKind::Index; }
  bool isCondition() const { return bounds == Interval{0, 1}; }
  /// Interns an atom as it is, unsimplified; a constant if its bounds leave one value.
  static Expr make(AtomKind kind, Exprs operands, Interval bounds);
};

Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator-(Expr a);
Expr operator*(Expr a, Expr b);
Expr product(std::span<const Expr> factors);

Expr floorDiv(Expr a, Expr divisor);
Expr ceilDiv(Expr a, Expr divisor);
/// Division that rounds toward zero.
Expr truncDiv(Expr a, Expr divisor);
/// The remainder of floorDiv, in [0, divisor).
Expr mod(Expr a, Expr divisor);
/// `a / divisor` if it leaves no remainder as a polynomial.
std::optional<Expr> exactQuotient(Expr a, Expr divisor);
/// Joins `d * floorDiv(x, d) + mod(x, d)` back into `x` wherever that removes divisions.
Expr recombine(Expr a);
/// How many of its factors are divisions or remainders that involve an index.
size_t indexDivisionCount(Expr a);

Expr min(Expr a, Expr b);
Expr max(Expr a, Expr b);
inline Expr clamp(Expr a, Expr lo, Expr hi) { return min(max(a, lo), hi); }
/// The common size of two sizes that are equal, or of which one is 1. Unlike max, 0 with 1 gives 0.
Expr broadcastSize(Expr a, Expr b);
Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

Expr lessEqual(Expr a, Expr b);
Expr equal(Expr a, Expr b);
Expr notEqual(Expr a, Expr b);
inline Expr less(Expr a, Expr b) { return lessEqual(a + 1, b); }
inline Expr both(Expr a, Expr b) { return a * b; }
inline Expr either(Expr a, Expr b) { return notEqual(a + b, 0); }
inline Expr negation(Expr a) { return equal(a, 0); }
inline Expr inRange(Expr a, Expr extent) { return both(lessEqual(0, a), less(a, extent)); }
inline bool provably(Expr condition) { return condition == 1; }
/// The conditions whose product this condition is.
Exprs conjuncts(Expr condition);

/// Rebuilds `a` with each variable that `replacement` answers for replaced, all at once.
Expr substitute(Expr a, const std::function<std::optional<Expr>(const Atom&)>& replacement);
Expr substitute(Expr a, Expr variable, Expr value);
/// Replaces index number k with `values[k]`.
Expr substituteIndices(Expr a, std::span<const Expr> values);
Exprs substituteIndices(const Exprs& expressions, std::span<const Expr> values);
/// The s for which `a` is `rest + s * variable`, with neither s nor rest mentioning the variable.
std::optional<Expr> strideOf(Expr a, Expr variable);
/// A typical value, for cost models: every symbol takes a middling size and every index its last value.
int64_t typicalValue(Expr a);

std::ostream& operator<<(std::ostream& out, Expr a);

}  // namespace ingot

template <>
struct std::hash<ingot::Expr> {
  size_t operator()(ingot::Expr a) const { return a.id(); }
};
