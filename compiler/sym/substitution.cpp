#include <algorithm>
#include <unordered_map>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/expr.hpp"

namespace ingot {
namespace {

Expr apply(const Atom& operation, const Exprs& operands) {
  switch (operation.kind) {
    case AtomKind::FloorDiv: return floorDiv(operands[0], operands[1]);
    case AtomKind::Mod: return mod(operands[0], operands[1]);
    case AtomKind::Min: return min(operands[0], operands[1]);
    case AtomKind::Max: return max(operands[0], operands[1]);
    case AtomKind::Broadcast: return broadcastSize(operands[0], operands[1]);
    case AtomKind::NonNegative: return lessEqual(0, operands[0]);
    case AtomKind::IsZero: return equal(operands[0], 0);
    case AtomKind::NonZero: return notEqual(operands[0], 0);
    case AtomKind::Select: return select(operands[0], operands[1], operands[2]);
    case AtomKind::Bracket: return bracketed(operands[0]);
    case AtomKind::PerRow: return perRow(operation.number, operands[0], operands[1]);
    case AtomKind::Symbol:
    case AtomKind::Index: break;
  }
  internalError("a variable is not an operation");
}

/// Whether the factor is 1 unless this index has an extent of 1, and so is 0 anyway. A broadcast's stride is such a
/// factor once its two sizes have become one.
bool isIdleBeside(const Expr& factor, const Expr& index) {
  const auto isOf = [](const Expr& a, AtomKind kind) { return a.atom() != nullptr && a.atom()->kind == kind; };
  return isOf(factor, AtomKind::NonZero) && isOf(index, AtomKind::Index) &&
         factor == notEqual(index.atom()->operands[0], 1);
}

class Substitution {
 public:
  using Replacement = std::function<std::optional<Expr>(const Atom&)>;
  /// It looks only into what `matters`.
  Substitution(const Replacement& replacement, std::function<bool(const Expr&)> matters)
      : replacement_(replacement), matters_(std::move(matters)) {}

  Expr rewrite(const Expr& a) {
    if (a.isConstant()) return a;
    const auto rewriteTerm = [&](const Term& term) {
      Expr rewritten = term.coefficient;
      const Exprs factors = mapped(term.factors, [&](const Atom* factor) { return rewrite(factor); });
      for (const Expr& factor : factors) {
        if (std::ranges::none_of(factors, std::bind_front(isIdleBeside, factor))) rewritten = rewritten * factor;
      }
      return rewritten;
    };
    return recombine(total(mapped(a.terms(), rewriteTerm)) + a.constantTerm());
  }

 private:
  Expr rewrite(const Atom* atom) {
    Expr result = Expr::of(atom);
    if (!matters_(result)) return result;
    if (const auto found = done_.find(atom); found != done_.end()) return found->second;
    if (atom->isVariable()) {
      result = replacement_(*atom).value_or(result);
    } else if (const Exprs operands = mapped(atom->operands, [&](Expr operand) { return rewrite(operand); });
               operands != atom->operands) {
      result = apply(*atom, operands);
    }
    return done_.emplace(atom, result).first->second;
  }

  const Replacement& replacement_;
  std::function<bool(const Expr&)> matters_;
  std::unordered_map<const Atom*, Expr> done_;
};

}  // namespace

Expr substitute(Expr a, const std::function<std::optional<Expr>(const Atom&)>& replacement) {
  return Substitution(replacement, [](const Expr&) { return true; }).rewrite(a);
}

Expr substitute(Expr a, Expr variable, Expr value) {
  if (!a.mentions(variable)) return a;
  const auto replacement = [&](const Atom&) { return value; };
  return Substitution(replacement, [&](const Expr& part) { return part.mentions(variable); }).rewrite(a);
}

Expr substituteIndices(Expr a, std::span<const Expr> values) {
  if (!a.hasIndices()) return a;
  const auto replacement = [&](const Atom& index) {
    invariant(index.number < values.size(), "an index has no value");
    return values[index.number];
  };
  return Substitution(replacement, &Expr::hasIndices).rewrite(a);
}

Exprs substituteIndices(const Exprs& expressions, std::span<const Expr> values) {
  return mapped(expressions, [&](Expr a) { return substituteIndices(a, values); });
}

std::optional<Expr> strideOf(Expr a, Expr variable) {
  std::vector<Term> stride;
  for (Term term : a.terms()) {
    const size_t occurrences = std::erase(term.factors, variable.atom());
    if (occurrences > 1 || Expr::of(term).mentions(variable)) return std::nullopt;
    if (occurrences == 1) stride.push_back(std::move(term));
  }
  return Expr::sum(std::move(stride), 0);
}

int64_t typicalValue(Expr a) {
  static constexpr int64_t kTypicalSize = 96;
  const auto typical = [](const Atom& variable) -> std::optional<Expr> {
    if (variable.kind == AtomKind::Index) return std::max<int64_t>(typicalValue(variable.operands[0]) - 1, 0);
    return std::clamp(kTypicalSize, variable.bounds.lo, variable.bounds.hi);
  };
  return substitute(a, typical).value();
}

}  // namespace ingot
