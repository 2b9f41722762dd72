// Floor division and remainders. Reshapes are written with them, and these rules make most of them vanish again.
#include <algorithm>
#include <numeric>

#include "compiler/support/sequences.hpp"
#include "compiler/sym/memo.hpp"

namespace ingot {
namespace {

/// dividend = quotient * divisor + remainder.
struct Split {
  Expr quotient;
  Expr remainder;
};

std::optional<Term> divideTerm(const Term& term, const Term& divisor) {
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  Term quotient{term.coefficient / divisor.coefficient, term.factors};
  for (const Atom* factor : divisor.factors) {
    const auto found = std::ranges::find(quotient.factors, factor);
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

Split dividePolynomial(Expr a, Expr divisor) {
  const Term leading = divisor.isConstant() ? Term{.coefficient = divisor.value()} : divisor.terms().back();
  Split split{0, a};
  // Squares of conditions collapse, which breaks the term order, so the number of rounds is capped.
  constexpr int kMostRounds = 8;
  for (int round = 0; round < kMostRounds; ++round) {
    std::vector<Term> multiples;
    for (const Term& term : split.remainder.terms()) {
      if (const auto quotient = divideTerm(term, leading)) multiples.push_back(*quotient);
    }
    if (multiples.empty()) break;
    const Expr step = Expr::sum(std::move(multiples), 0);
    split = {split.quotient + step, split.remainder - step * divisor};
  }
  if (!divisor.isConstant()) return split;
  const int64_t whole = divideDown(split.remainder.constantTerm(), divisor.value());
  return {split.quotient + whole, split.remainder - divisor * whole};
}

/// Takes whole multiples of the divisor out of `a`, unless that leaves a longer remainder than `a` was.
Split removeMultiples(Expr a, Expr divisor) {
  const Split split = dividePolynomial(a, divisor);
  return split.remainder.terms().size() <= a.terms().size() ? split : Split{0, a};
}

/// a = factor * high + low with low in [0, factor), for a constant factor of the divisor.
struct Digits {
  int64_t factor;
  Expr high;
  Expr low;
};

std::optional<Digits> splitAtCommonFactor(Expr a, Expr divisor) {
  int64_t content = divisor.constantTerm();
  for (const Term& term : divisor.terms()) content = std::gcd(content, term.coefficient);
  for (const Term& term : a.terms()) {
    const int64_t factor = std::gcd(content, term.coefficient);
    if (factor == 1) continue;
    const Split split = dividePolynomial(a, factor);
    if (split.remainder.bounds().within({0, factor - 1})) return Digits{factor, split.quotient, split.remainder};
  }
  return std::nullopt;
}

Interval quotientBounds(Interval a, Interval divisor) {
  const int64_t least = std::max<int64_t>(divisor.lo, 1);
  const int64_t most = std::max<int64_t>(divisor.hi, 1);
  return {a.lo == Interval::kLowest ? a.lo : divideDown(a.lo, a.lo < 0 ? least : most),
          a.hi == Interval::kHighest ? a.hi : divideDown(a.hi, a.hi < 0 ? most : least)};
}

const Atom* atomOfKind(Expr a, AtomKind kind) {
  const Atom* atom = a.atom();
  return atom != nullptr && atom->kind == kind ? atom : nullptr;
}

/// floorDiv of a value from which the multiples of the divisor are gone.
Expr divideRemainder(Expr a, Expr divisor) {
  if (provably(inRange(a, divisor))) return 0;
  if (const auto digits = splitAtCommonFactor(a, divisor)) {
    return floorDiv(digits->high, dividePolynomial(divisor, digits->factor).quotient);
  }
  if (const Atom* inner = atomOfKind(a - a.constantTerm(), AtomKind::FloorDiv)) {
    return floorDiv(inner->operands[0] + inner->operands[1] * a.constantTerm(), inner->operands[1] * divisor);
  }
  if (const Atom* inner = atomOfKind(a, AtomKind::Mod)) {
    if (const auto ratio = exactQuotient(inner->operands[1], divisor)) {
      return mod(floorDiv(inner->operands[0], divisor), *ratio);
    }
  }
  return Atom::make(AtomKind::FloorDiv, {a, divisor}, quotientBounds(a.bounds(), divisor.bounds()));
}

bool isDivision(const Atom* atom) { return atom->kind == AtomKind::FloorDiv || atom->kind == AtomKind::Mod; }

std::vector<const Atom*> divisionsIn(Expr a) {
  std::vector<const Atom*> divisions;
  for (const Term& term : a.terms()) {
    for (const Atom* factor : term.factors) {
      if (isDivision(factor)) addUnique(divisions, factor);
    }
  }
  return divisions;
}

Expr replaceFactor(Expr a, const Atom* factor, Expr replacement) {
  Expr result = a.constantTerm();
  for (Term term : a.terms()) {
    const auto found = std::ranges::find(term.factors, factor);
    const bool present = found != term.factors.end();
    if (present) term.factors.erase(found);
    result = result + Expr::of(term) * (present ? replacement : 1);
  }
  return result;
}

Expr quotientOf(const Expr& a, const Expr& divisor) {
  const Split split = removeMultiples(recombine(a), divisor);
  return split.quotient + (split.remainder == 0 ? 0 : divideRemainder(split.remainder, divisor));
}

Expr remainderOf(const Expr& dividend, const Expr& divisor) {
  const Expr a = removeMultiples(recombine(dividend), divisor).remainder;
  if (a == 0) return 0;
  if (const Expr quotient = divideRemainder(a, divisor); quotient.isConstant()) return a - quotient * divisor;
  if (const auto digits = splitAtCommonFactor(a, divisor)) {
    return mod(digits->high, dividePolynomial(divisor, digits->factor).quotient) * digits->factor + digits->low;
  }
  if (const Atom* inner = atomOfKind(a, AtomKind::Mod); inner && exactQuotient(inner->operands[1], divisor)) {
    return mod(inner->operands[0], divisor);
  }
  const int64_t most = divisor.bounds().hi == Interval::kHighest ? Interval::kHighest : divisor.bounds().hi - 1;
  return Atom::make(AtomKind::Mod, {a, divisor}, {0, a.bounds().lo >= 0 ? std::min(most, a.bounds().hi) : most});
}

Expr recombined(const Expr& a, const Expr& /*unused*/) {
  const std::vector<const Atom*> divisions = divisionsIn(a);
  for (const Atom* division : divisions) {
    if (division->kind != AtomKind::Mod) continue;
    const Expr dividend = division->operands[0];
    const Expr divisor = division->operands[1];
    const Expr expanded = replaceFactor(a, division, dividend - divisor * floorDiv(dividend, divisor));
    if (divisionsIn(expanded).size() < divisions.size()) return recombine(expanded);
  }
  return a;
}

}  // namespace

std::optional<Expr> exactQuotient(Expr a, Expr divisor) {
  if (divisor.bounds().hi <= 0) return std::nullopt;
  const Split split = dividePolynomial(a, divisor);
  return split.remainder == 0 ? std::optional(split.quotient) : std::nullopt;
}

Expr floorDiv(Expr a, Expr divisor) { return divisor.bounds().hi <= 1 ? a : Memo::resultOf(quotientOf, a, divisor); }
Expr mod(Expr a, Expr divisor) { return divisor.bounds().hi <= 1 ? 0 : Memo::resultOf(remainderOf, a, divisor); }
Expr ceilDiv(Expr a, Expr divisor) { return floorDiv(a + divisor - 1, divisor); }

Expr truncDiv(Expr a, Expr divisor) {
  if (a.bounds().lo >= 0) return floorDiv(a, divisor);
  return select(less(a, 0), -floorDiv(-a, divisor), floorDiv(a, divisor));
}

Expr recombine(Expr a) { return divisionsIn(a).size() < 2 ? a : Memo::resultOf(recombined, a); }

size_t indexDivisionCount(Expr a) {
  return std::ranges::count_if(divisionsIn(a), [](const Atom* division) { return Expr::of(division).hasIndices(); });
}

}  // namespace ingot
