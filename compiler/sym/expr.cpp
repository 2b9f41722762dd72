// Interning and polynomial arithmetic.
#include "compiler/sym/expr.hpp"

#include <algorithm>
#include <mutex>
#include <ostream>
#include <unordered_set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {

struct Sum {
  std::vector<Term> terms;
  int64_t constant = 0;
  Interval bounds;
  std::vector<const Atom*> variables;
  size_t id = 0;
};

namespace {

size_t mix(size_t seed, size_t value) { return (seed ^ value) * 0x9e3779b97f4a7c15U + (seed >> 29U); }

struct Identity {
  size_t operator()(const Sum& sum) const {
    size_t hash = mix(1, sum.constant);
    for (const Term& term : sum.terms) {
      hash = mix(hash, term.coefficient);
      for (const Atom* factor : term.factors) hash = mix(hash, factor->id);
    }
    return hash;
  }
  size_t operator()(const Atom& atom) const {
    size_t hash = mix(mix(std::hash<std::string>()(atom.name), static_cast<size_t>(atom.kind)), atom.number);
    for (const Expr operand : atom.operands) hash = mix(hash, operand.id());
    return hash;
  }
  bool operator()(const Sum& a, const Sum& b) const { return a.constant == b.constant && a.terms == b.terms; }
  bool operator()(const Atom& a, const Atom& b) const {
    return a.kind == b.kind && a.number == b.number && a.operands == b.operands && a.name == b.name &&
           a.bounds == b.bounds;
  }
};

/// The one copy of `item`, which lives as long as the process. `complete` fills in a new one's derived fields.
template <typename Item, typename Complete>
const Item& intern(Item item, Complete complete) {
  static std::mutex mutex;
  static std::unordered_set<Item, Identity, Identity> pool;
  const std::scoped_lock lock(mutex);
  if (const auto found = pool.find(item); found != pool.end()) return *found;
  item.id = pool.size();
  complete(item);
  return *pool.insert(std::move(item)).first;
}

Expr internAtom(Atom atom) {
  if (atom.bounds.lo == atom.bounds.hi) return atom.bounds.lo;
  return Expr::of(&intern(std::move(atom), [](Atom&) {}));
}

bool atomBefore(const Atom* a, const Atom* b) { return a->id < b->id; }

/// Graded lexicographic order, which polynomial division relies on to terminate.
bool termBefore(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() < b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, atomBefore);
}

void deriveBoundsAndVariables(Sum& sum) {
  sum.bounds = {sum.constant, sum.constant};
  for (const Term& term : sum.terms) {
    Interval termBounds{term.coefficient, term.coefficient};
    for (const Atom* factor : term.factors) {
      termBounds = termBounds * factor->bounds;
      if (factor->isVariable()) {
        addUnique(sum.variables, factor);
        continue;
      }
      for (const Expr operand : factor->operands) {
        for (const Atom* variable : operand.variables()) addUnique(sum.variables, variable);
      }
    }
    sum.bounds = sum.bounds + termBounds;
  }
}

const Sum& internSum(std::vector<Term> terms, int64_t constant) {
  return intern(Sum{.terms = std::move(terms), .constant = constant}, deriveBoundsAndVariables);
}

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

std::vector<Term> termsWithConstant(Expr a) {
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  if (a.constantTerm() != 0) terms.push_back({.coefficient = a.constantTerm()});
  return terms;
}

void print(std::ostream& out, const Atom& atom) {
  const auto call = [&](const char* name) { out << name << '(' << join(atom.operands) << ')'; };
  switch (atom.kind) {
    case AtomKind::Symbol: out << atom.name << (atom.number == 0 ? "" : text('#', atom.number)); break;
    case AtomKind::Index: out << 'i' << atom.number; break;
    case AtomKind::FloorDiv: call("div"); break;
    case AtomKind::Mod: call("mod"); break;
    case AtomKind::Min: call("min"); break;
    case AtomKind::Max: call("max"); break;
    case AtomKind::Broadcast: call("broadcast"); break;
    case AtomKind::Select: call("select"); break;
    case AtomKind::NonNegative: out << '(' << atom.operands[0] << " >= 0)"; break;
    case AtomKind::IsZero: out << '(' << atom.operands[0] << " == 0)"; break;
    case AtomKind::NonZero: out << '(' << atom.operands[0] << " != 0)"; break;
  }
}

}  // namespace

Expr::Expr(int64_t constant) : sum_(&internSum({}, constant)) {}

Expr Expr::symbol(const std::string& name, Interval bounds, size_t serial) {
  return internAtom({.kind = AtomKind::Symbol, .name = name, .number = serial, .bounds = bounds});
}

Expr Expr::index(size_t number, Expr extent) {
  const int64_t most = extent.bounds().hi;
  const int64_t last = most == Interval::kHighest ? most : std::max<int64_t>(most, 1) - 1;
  return internAtom({.kind = AtomKind::Index, .operands = {extent}, .number = number, .bounds = {0, last}});
}

Expr Atom::make(AtomKind kind, Exprs operands, Interval bounds) {
  return internAtom({.kind = kind, .operands = std::move(operands), .bounds = bounds});
}

Expr Expr::of(const Atom* atom) { return Expr(internSum({Term{.factors = {atom}}}, 0)); }

Expr Expr::sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, termBefore);
  std::vector<Term> collected;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = add(constant, term.coefficient);
    } else if (!collected.empty() && collected.back().factors == term.factors) {
      collected.back().coefficient = add(collected.back().coefficient, term.coefficient);
    } else {
      collected.push_back(std::move(term));
    }
  }
  std::erase_if(collected, [](const Term& term) { return term.coefficient == 0; });
  return Expr(internSum(std::move(collected), constant));
}

std::span<const Term> Expr::terms() const { return sum_->terms; }
int64_t Expr::constantTerm() const { return sum_->constant; }
Interval Expr::bounds() const { return sum_->bounds; }
std::span<const Atom* const> Expr::variables() const { return sum_->variables; }
size_t Expr::id() const { return sum_->id; }
bool Expr::mentions(Expr variable) const { return contains(sum_->variables, variable.atom()); }

int64_t Expr::value() const {
  if (!isConstant()) internalError(text("expected a constant, not ", *this));
  return sum_->constant;
}

const Atom* Expr::atom() const {
  if (sum_->constant != 0 || sum_->terms.size() != 1) return nullptr;
  const Term& term = sum_->terms[0];
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0] : nullptr;
}

bool Expr::hasIndices() const {
  return std::ranges::any_of(sum_->variables, [](const Atom* variable) { return variable->kind == AtomKind::Index; });
}

Expr operator+(Expr a, Expr b) {
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return Expr::sum(std::move(terms), add(a.constantTerm(), b.constantTerm()));
}

Expr operator*(Expr a, Expr b) {
  const std::vector<Term> right = termsWithConstant(b);
  std::vector<Term> terms;
  for (const Term& x : termsWithConstant(a)) {
    for (const Term& y : right) terms.push_back(multiply(x, y));
  }
  return Expr::sum(std::move(terms), 0);
}

Expr operator-(Expr a) { return a * -1; }
Expr operator-(Expr a, Expr b) { return a + -b; }

Expr product(std::span<const Expr> factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

std::ostream& operator<<(std::ostream& out, Expr a) {
  if (a.isConstant()) return out << a.constantTerm();
  bool first = true;
  for (const Term& term : termsWithConstant(a)) {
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
  }
  return out;
}

}  // namespace ingot
