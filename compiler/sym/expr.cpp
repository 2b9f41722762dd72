// Polynomial arithmetic.
#include "compiler/sym/expr.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/pool.hpp"

namespace ingot {
namespace {

int64_t checked(bool overflowed, const int64_t& result) {
  if (overflowed) throw UserError("a size or an offset does not fit in 64 bits");
  return result;
}

int64_t add(int64_t a, int64_t b) {
  int64_t result = 0;
  return checked(__builtin_add_overflow(a, b, &result), result);
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t result = 0;
  return checked(__builtin_mul_overflow(a, b, &result), result);
}

Term multiply(const Term& a, const Term& b) {
  Term result{.coefficient = multiply(a.coefficient, b.coefficient)};
  std::ranges::merge(a.factors, b.factors, std::back_inserter(result.factors), atomBefore);
  const auto repeatedCondition = [](const Atom* x, const Atom* y) { return x == y && x->isCondition(); };
  result.factors.erase(std::ranges::unique(result.factors, repeatedCondition).begin(), result.factors.end());
  return result;
}

std::vector<Term> termsWithConstant(const Expr& a) {
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  if (a.constantTerm() != 0) terms.push_back({.coefficient = a.constantTerm()});
  return terms;
}

/// Adds up the neighbours that have the same factors.
std::vector<Term> collected(std::vector<Term> terms) {
  size_t count = 0;
  for (Term& term : terms) {
    if (count > 0 && terms[count - 1].factors == term.factors) {
      terms[count - 1].coefficient = add(terms[count - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[count++], term);
    }
  }
  terms.resize(count);
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  return terms;
}

void print(std::ostream& out, const Atom& atom) {
  // Straight into the stream: `join` would copy the innermost operand once for each level around it.
  const auto call = [&](const char* name) {
    out << name << '(' << atom.operands[0];
    for (size_t k = 1; k < atom.operands.size(); ++k) out << ", " << atom.operands[k];
    out << ')';
  };
  switch (atom.kind) {
    case AtomKind::Symbol: atom.number == 0 ? out << atom.name : out << atom.name << '#' << atom.number; break;
    case AtomKind::Index: out << 'i' << atom.number; break;
    case AtomKind::FloorDiv: call("div"); break;
    case AtomKind::Mod: call("mod"); break;
    case AtomKind::Min: call("min"); break;
    case AtomKind::Max: call("max"); break;
    case AtomKind::Broadcast: call("broadcast"); break;
    case AtomKind::Select: call("select"); break;
    case AtomKind::Bracket: call(""); break;
    case AtomKind::PerRow: out << atom.operands[0] << '[' << atom.operands[1] << ']'; break;
    case AtomKind::NonNegative: out << '(' << atom.operands[0] << " >= 0)"; break;
    case AtomKind::IsZero: out << '(' << atom.operands[0] << " == 0)"; break;
    case AtomKind::NonZero: out << '(' << atom.operands[0] << " != 0)"; break;
  }
}

}  // namespace

Expr Expr::interned(Atom atom) {
  if (atom.bounds.lo == atom.bounds.hi) return atom.bounds.lo;
  return {intern(std::move(atom)), 0};
}

Expr Expr::symbol(const std::string& name, Interval bounds, size_t serial) {
  return interned({.kind = AtomKind::Symbol, .name = name, .number = serial, .bounds = bounds});
}

Expr Expr::index(size_t number, Expr extent) {
  const int64_t most = extent.bounds().hi;
  const int64_t last = most == Interval::kHighest ? most : std::max<int64_t>(most, 1) - 1;
  return interned({.kind = AtomKind::Index, .operands = {extent}, .number = number, .bounds = {0, last}});
}

Expr Atom::make(AtomKind kind, Exprs operands, Interval bounds) {
  return Expr::interned({.kind = kind, .operands = std::move(operands), .bounds = bounds});
}

Expr perRow(size_t column, Expr most, Expr row) {
  if (most.isConstant()) return most;
  return Expr::interned(
      {.kind = AtomKind::PerRow, .operands = {most, row}, .number = column, .bounds = {0, most.bounds().hi}});
}

Expr Expr::of(const Atom* atom) { return {sumOf(atom), 0}; }

Expr Expr::sum(std::vector<Term> terms, int64_t constant) {
  for (Term& term : terms) {
    if (term.factors.empty()) constant = add(constant, std::exchange(term.coefficient, 0));
  }
  if (!std::ranges::is_sorted(terms, termBefore)) std::ranges::sort(terms, termBefore);
  return {intern(collected(std::move(terms))), constant};
}

std::span<const Term> Expr::terms() const { return sum_ ? sum_->terms : std::span<const Term>(); }
Interval Expr::bounds() const {
  return sum_ ? sum_->bounds + Interval{constant_, constant_} : Interval{constant_, constant_};
}
std::span<const Atom* const> Expr::variables() const { return sum_ ? sum_->variables : std::span<const Atom* const>(); }
bool Expr::mentions(const Expr& variable) const { return contains(variables(), variable.atom()); }
bool Expr::hasIndices() const { return sum_ && sum_->hasIndices; }
size_t Expr::hash() const { return (sum_ ? sum_->hash : 0) + static_cast<size_t>(constant_); }

int64_t Expr::value() const {
  if (!isConstant()) internalError(text("expected a constant, not ", *this));
  return constant_;
}

const Atom* Expr::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = sum_->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0] : nullptr;
}

Expr operator+(const Expr& a, const Expr& b) {
  const int64_t constant = add(a.constant_, b.constant_);
  if (a.isConstant() || b.isConstant()) return {a.isConstant() ? b.sum_ : a.sum_, constant};
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  std::ranges::merge(a.terms(), b.terms(), std::back_inserter(terms), termBefore);
  return {intern(collected(std::move(terms))), constant};
}

Expr operator*(const Expr& a, const Expr& b) {
  if (a.isConstant() && b.isConstant()) return multiply(a.constantTerm(), b.constantTerm());
  if (a == 1 || b == 0) return b;
  if (b == 1 || a == 0) return a;
  const std::vector<Term> right = termsWithConstant(b);
  std::vector<Term> terms;
  for (const Term& x : termsWithConstant(a)) {
    for (const Term& y : right) terms.push_back(multiply(x, y));
  }
  return Expr::sum(std::move(terms), 0);
}

Expr operator-(const Expr& a) { return a * -1; }
Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

Expr total(std::span<const Expr> parts) {
  if (parts.size() == 1) return parts[0];
  std::vector<Term> terms;
  int64_t constant = 0;
  for (const Expr& part : parts) {
    terms.insert(terms.end(), part.terms().begin(), part.terms().end());
    constant = add(constant, part.constantTerm());
  }
  return Expr::sum(std::move(terms), constant);
}

Expr bracketed(const Expr& size) {
  constexpr size_t kMostTerms = 8;
  return size.terms().size() <= kMostTerms ? size : Atom::make(AtomKind::Bracket, {size}, size.bounds());
}

Expr withoutBrackets(const Expr& a) {
  const auto opened = [](const Atom* factor) {
    return factor->kind == AtomKind::Bracket ? withoutBrackets(factor->operands[0]) : Expr::of(factor);
  };
  const auto openedTerm = [&](const Term& term) { return product(mapped(term.factors, opened)) * term.coefficient; };
  return total(mapped(a.terms(), openedTerm)) + a.constantTerm();
}

Expr product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

std::ostream& operator<<(std::ostream& out, const Expr& a) {
  if (a.isConstant()) return out << a.constantTerm();
  bool first = true;
  const auto printTerm = [&](const Term& term) {
    if (term.coefficient < 0) out << (first ? "-" : " - ");
    if (term.coefficient > 0 && !first) out << " + ";
    first = false;
    const char* separator = "";
    if (std::abs(term.coefficient) != 1 || term.factors.empty()) {
      out << std::abs(term.coefficient);
      separator = "*";
    }
    for (const Atom* factor : term.factors) {
      print(out << separator, *factor);
      separator = "*";
    }
  };
  std::ranges::for_each(a.terms(), printTerm);
  if (a.constantTerm() != 0) printTerm({.coefficient = a.constantTerm()});
  return out;
}

}  // namespace ingot
