// Conditions, and the operations that choose between two values.
#include <algorithm>

#include "compiler/support/sequences.hpp"
#include "compiler/sym/memo.hpp"
#include "compiler/sym/pool.hpp"

namespace ingot {
namespace {

constexpr Interval kBoolean{0, 1};

Expr upperLimit(Expr a);

/// A bound on an atom in terms of symbols, which unlike a numeric one can cancel against other terms.
Expr upperLimit(const Atom* atom) {
  switch (atom->kind) {
    case AtomKind::Index: return upperLimit(atom->operands[0]) - 1;
    case AtomKind::Mod: return atom->operands[1] - 1;
    case AtomKind::FloorDiv:
      if (!atom->operands[0].hasIndices()) break;
      return floorDiv(upperLimit(atom->operands[0]), atom->operands[1]);
    default: break;
  }
  return Expr::of(atom);
}

Expr upperLimitOfTerms(const Expr& a, const Expr& /*unused*/) {
  const auto limitOfTerm = [](const Term& term) {
    const bool grows =
        term.coefficient > 0 && std::ranges::all_of(term.factors, [](const Atom* f) { return f->bounds.lo >= 0; });
    const auto limitOf = [](const Atom* factor) { return upperLimit(factor); };
    return grows ? product(mapped(term.factors, limitOf)) * term.coefficient : Expr::of(term);
  };
  return total(mapped(a.terms(), limitOfTerm));
}

Expr upperLimit(Expr a) { return Memo::resultOf(upperLimitOfTerms, a - a.constantTerm()) + a.constantTerm(); }

/// Each split into cases doubles the work.
bool provablyNonPositive(Expr a, int splitsLeft = 4) {
  if (a.bounds().hi <= 0) return true;
  if (a.bounds().lo > 0) return false;
  if (upperLimit(a).bounds().hi <= 0) return true;
  if (splitsLeft == 0) return false;
  // min(x, y) is at most either operand, and -max(x, y) at most either one negated.
  for (const Term& term : a.terms()) {
    const Atom* atom = term.factors[0];
    if (term.factors.size() != 1 || atom->kind != (term.coefficient > 0 ? AtomKind::Min : AtomKind::Max)) continue;
    return std::ranges::any_of(atom->operands, [&](Expr operand) {
      return provablyNonPositive(a - Expr::of(term) + operand * term.coefficient, splitsLeft - 1);
    });
  }
  return false;
}

bool provablyAtMost(Expr a, Expr b) { return a.bounds().hi <= b.bounds().lo || provablyNonPositive(a - b); }

Expr commutative(AtomKind kind, Expr a, Expr b, Interval bounds) {
  return Atom::make(kind, exprBefore(a, b) ? Exprs{a, b} : Exprs{b, a}, bounds);
}

/// The test `a == 0`, or its opposite.
Expr zeroTest(Expr a, bool zero) {
  if (a == 0) return zero;
  if (provablyAtMost(1, a) || provablyAtMost(a, -1)) return !zero;
  if (const Atom* atom = a.atom(); atom && zero) {
    if (atom->kind == AtomKind::NonNegative) return less(atom->operands[0], 0);
    if (atom->kind == AtomKind::IsZero) return zeroTest(atom->operands[0], false);
    if (atom->kind == AtomKind::NonZero) return zeroTest(atom->operands[0], true);
  }
  if (!zero && a.bounds() == kBoolean) return a;
  return Atom::make(zero ? AtomKind::IsZero : AtomKind::NonZero, {a.terms().back().coefficient < 0 ? -a : a}, kBoolean);
}

bool absorbs(Expr broadcast, Expr size) {
  const Atom* atom = broadcast.atom();
  return broadcast == size || (atom != nullptr && atom->kind == AtomKind::Broadcast &&
                               (absorbs(atom->operands[0], size) || absorbs(atom->operands[1], size)));
}

}  // namespace

Expr lessEqual(Expr a, Expr b) {
  if (provablyAtMost(a, b)) return 1;
  if (a.bounds().lo > b.bounds().hi || provablyAtMost(b + 1, a)) return 0;
  return Atom::make(AtomKind::NonNegative, {b - a}, kBoolean);
}

Expr equal(Expr a, Expr b) { return zeroTest(a - b, true); }
Expr notEqual(Expr a, Expr b) { return zeroTest(a - b, false); }

Exprs conjuncts(Expr condition) {
  if (condition == 1) return {};
  if (condition.terms().size() != 1 || condition.constantTerm() != 0) return {condition};
  return mapped(condition.terms()[0].factors, [](const Atom* factor) { return Expr::of(factor); });
}

Expr min(Expr a, Expr b) {
  if (provablyAtMost(a, b)) return a;
  if (provablyAtMost(b, a)) return b;
  return commutative(AtomKind::Min, a, b,
                     {std::min(a.bounds().lo, b.bounds().lo), std::min(a.bounds().hi, b.bounds().hi)});
}

Expr max(Expr a, Expr b) {
  if (provablyAtMost(a, b)) return b;
  if (provablyAtMost(b, a)) return a;
  return commutative(AtomKind::Max, a, b,
                     {std::max(a.bounds().lo, b.bounds().lo), std::max(a.bounds().hi, b.bounds().hi)});
}

Expr broadcastSize(Expr a, Expr b) {
  if (b == 1 || absorbs(a, b)) return a;
  if (a == 1 || absorbs(b, a)) return b;
  if (b.isConstant()) return b;
  if (!a.bounds().contains(1)) return a;
  if (!b.bounds().contains(1)) return b;
  return commutative(AtomKind::Broadcast, a, b, hull(a.bounds(), b.bounds()));
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  if (condition == 0) return ifFalse;
  if (condition == 1 || ifTrue == ifFalse) return ifTrue;
  if (ifTrue == 1 && ifFalse == 0) return condition;
  return Atom::make(AtomKind::Select, {condition, ifTrue, ifFalse}, hull(ifTrue.bounds(), ifFalse.bounds()));
}

}  // namespace ingot
