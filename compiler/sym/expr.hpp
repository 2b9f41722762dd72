// The one integer expression type: every shape, stride, index, mask, loop limit and launch size.
//
// An Expr is a sum of products of atoms, kept canonical and interned, so equal forms compare equal by pointer. The
// functions below simplify as they build. Conditions are expressions whose value is 0 or 1.
//
// Expressions are immutable values that any thread may make, copy and drop. Their memory is counted by reference, so a
// pointer to an Atom, and a span from `terms` or `variables`, is good only while an Expr holds what it points to.
//
// Divisors must be positive. Where one is 0, which happens in the indices of empty tensors, the result is
// unspecified but nothing traps.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/sym/interval.hpp"

namespace ingot {

struct Atom;
struct Sum;

/// A coefficient times a product of atoms, which are in their canonical order.
struct Term {
  int64_t coefficient = 1;
  std::vector<const Atom*> factors;

  bool operator==(const Term&) const = default;
};

class Expr {
 public:
  Expr(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor): integers are expressions.

  /// A size known only at run time. `serial` tells apart symbols that the compiler made under one name.
  static Expr symbol(const std::string& name, Interval bounds, size_t serial = 0);
  /// A variable that runs over [0, extent).
  static Expr index(size_t number, Expr extent);
  static Expr of(const Atom* atom);
  static Expr of(const Term& term) { return sum({term}, 0); }
  static Expr sum(std::vector<Term> terms, int64_t constant);

  std::span<const Term> terms() const;
  int64_t constantTerm() const { return constant_; }
  bool isConstant() const { return sum_ == nullptr; }
  /// The value of an expression that `isConstant`.
  int64_t value() const;
  /// The atom that this expression is, or null.
  const Atom* atom() const;
  Interval bounds() const;
  /// The symbols and indices that it mentions.
  std::span<const Atom* const> variables() const;
  bool mentions(const Expr& variable) const;
  bool hasIndices() const;

  /// The same in every run.
  size_t hash() const;
  bool operator==(const Expr&) const = default;

 private:
  friend struct Atom;
  friend Expr operator+(const Expr& a, const Expr& b);
  friend Expr perRow(size_t column, Expr most, Expr row);

  Expr(std::shared_ptr<const Sum> sum, int64_t constant) : sum_(std::move(sum)), constant_(constant) {}
  static Expr interned(Atom atom);

  /// Null for a constant.
  std::shared_ptr<const Sum> sum_;
  int64_t constant_;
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
  Bracket,  // its operand, a long sum that arithmetic leaves whole
  PerRow,   // operands: the most that it can be, and the row
};

struct Atom {
  AtomKind kind = AtomKind::Symbol;
  Exprs operands;
  std::string name;
  size_t number = 0;
  Interval bounds;

  bool operator==(const Atom&) const = default;
  bool isVariable() const { return kind == AtomKind::Symbol || kind == AtomKind::Index; }
  bool isCondition() const { return bounds == Interval{0, 1}; }
  /// Interns an atom as it is, unsimplified; a constant if its bounds leave one value.
  static Expr make(AtomKind kind, Exprs operands, Interval bounds);
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr total(std::span<const Expr> parts);
Expr product(std::span<const Expr> factors);
/// A size of many terms as one atom, so that a total of any number of unrelated sizes stays cheap to compute with.
/// Less can then be proved about it. A short one stays as it is.
Expr bracketed(const Expr& size);
/// Undoes that, apart from within other atoms.
Expr withoutBrackets(const Expr& a);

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
/// A size that each row of a ragged batch has for itself, from 0 to `most`. Only kernels know it: they load it from
/// this column of the graph's first input, which is a matrix of int32. Cost models take it to be `most`.
Expr perRow(size_t column, Expr most, Expr row);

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

/// How many atoms and sums all the process's expressions hold.
size_t livingExpressionCount();

std::ostream& operator<<(std::ostream& out, const Expr& a);

}  // namespace ingot

template <>
struct std::hash<ingot::Expr> {
  size_t operator()(const ingot::Expr& a) const { return a.hash(); }
};
