#include "tools/plans/readable_formulas.hpp"

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// In characters. A longer function call or operand gets a name, and so does the start of a longer sum.
constexpr size_t kLongestCall = 24;
constexpr size_t kLongestOperand = 32;
constexpr size_t kLongestSum = 56;

bool isPosition(const Atom* symbol) { return namesIndex(symbol->name); }

/// `size#3` becomes size3, and `past capacity#1` becomes past_capacity1.
std::string asWord(std::string name) {
  std::erase(name, '#');
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

}  // namespace

ReadableFormulas::ReadableFormulas(const std::map<std::string, RecordedSymbol>& symbols) {
  const std::string threads = formulaName(text(threadCount()));
  std::vector<std::string> taken = mapped(symbols, [](const auto& entry) { return entry.first; });
  for (const auto& [old, symbol] : symbols) {
    std::string name = symbol.isDimension ? old : old == threads ? kThreadCountName : asWord(old);
    while (!symbol.isDimension && old != threads && contains(taken, name)) name += '_';
    taken.push_back(newNames_[old] = name);
    names_[old] = Expr::symbol(spellingOf(name), symbol.bounds);
  }
  for (size_t axis = 0; axis < kMaxRank; ++axis)
    names_[text('i', axis)] = Expr::symbol(text('i', axis), {0, kMaxDimension});
}

std::string ReadableFormulas::rewrite(const std::string& formula) { return print(parseFormula(formula, names_)).text; }

std::string ReadableFormulas::nameOf(const std::string& symbol) const { return newNames_.at(symbol); }

void ReadableFormulas::define(const std::string& symbol, const std::string& formula) {
  const std::string definition = rewrite(formula);
  sizes_[nameOf(symbol)] = definition;
}

/// A part that mentions a position is no size, and stays where it is.
ReadableFormulas::Printed ReadableFormulas::named(const Expr& a, const Printed& printed) {
  if (std::ranges::any_of(a.variables(), isPosition)) return printed;
  if (parts_.contains(a)) return {parts_.at(a)};
  std::string name = text('s', parts_.size() + 1);
  while (std::ranges::count(newNames_, name, [](const auto& entry) { return entry.second; }) > 0) name += '_';
  sizes_[name] = printed.text;
  return {parts_[a] = name};
}

ReadableFormulas::Printed ReadableFormulas::print(const Expr& a) {
  if (a.isConstant()) return {text(a.value()), a.value() < 0 ? Printed::kSum : Printed::kWord};
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  if (a.constantTerm() != 0) terms.push_back({a.constantTerm()});
  std::ranges::stable_partition(terms, [](const Term& term) { return term.coefficient > 0; });
  Printed sum;
  Expr summed;
  for (const Term& term : terms) {
    const Printed next = print(Term{std::abs(term.coefficient), term.factors});
    if (sum.binding == Printed::kSum && sum.text.size() + next.text.size() > kLongestSum) sum = named(summed, sum);
    if (sum.text.empty()) {
      sum = term.coefficient > 0 ? next : Printed{'-' + next.within(Printed::kProduct), Printed::kSum};
    } else {
      sum = {text(sum.within(Printed::kSum), term.coefficient > 0 ? " + " : " - ", next.within(Printed::kQuotient)),
             Printed::kSum};
    }
    summed = summed + (term.factors.empty() ? Expr(term.coefficient) : Expr::of(term));
  }
  return sum;
}

ReadableFormulas::Printed ReadableFormulas::print(const Term& term) {
  std::vector<Printed> factors;
  if (term.coefficient != 1 || term.factors.empty()) factors.push_back({text(term.coefficient)});
  for (const Atom* factor : term.factors) factors.push_back(print(*factor));
  if (factors.size() == 1) return factors[0];
  return {join(mapped(factors, [](const Printed& factor) { return factor.within(Printed::kWord); }), " * "),
          Printed::kProduct};
}

ReadableFormulas::Printed ReadableFormulas::print(const Atom& atom) {
  const Printed printed = spell(atom);
  return !atom.isVariable() && printed.text.size() > kLongestCall ? named(Expr::of(&atom), printed) : printed;
}

/// Puts the negative terms on the right.
ReadableFormulas::Printed ReadableFormulas::compare(const Expr& difference, const char* sign) {
  Expr right = std::max<int64_t>(-difference.constantTerm(), 0);
  for (const Term& term : difference.terms()) right = right - (term.coefficient < 0 ? Expr::of(term) : 0);
  const std::string left = print(difference + right).within(Printed::kSum);
  return {text(left, ' ', sign, ' ', print(right).within(Printed::kSum)), Printed::kComparison};
}

ReadableFormulas::Printed ReadableFormulas::spell(const Atom& atom) {
  const Exprs& x = atom.operands;
  const auto operand = [&](const Expr& a) {
    const Printed printed = print(a);
    return a.atom() == nullptr && printed.text.size() > kLongestOperand ? named(a, printed) : printed;
  };
  const auto call = [&](const char* function, const Exprs& arguments) {
    return Printed{text(function, '(', join(mapped(arguments, [&](const Expr& a) { return operand(a).text; })), ')')};
  };
  const auto divide = [&](const char* sign) {
    const std::string left = operand(x[0]).within(Printed::kProduct);
    return Printed{text(left, ' ', sign, ' ', operand(x[1]).within(Printed::kWord)), Printed::kQuotient};
  };
  switch (atom.kind) {
    case AtomKind::Symbol:
    case AtomKind::Index: return {atom.name};
    case AtomKind::FloorDiv: {
      const Expr dividend = x[0] - x[1] + 1;
      const bool roundsUp = dividend.constantTerm() == 0 && dividend.terms().size() <= x[0].terms().size();
      return roundsUp ? call("ceil_div", {dividend, x[1]}) : divide("/");
    }
    case AtomKind::Mod: return divide("%");
    case AtomKind::Min: return call("min", x);
    case AtomKind::Max: return call("max", x);
    case AtomKind::Broadcast: return call("broadcast", x);
    case AtomKind::Select: return call("select", x);
    case AtomKind::NonNegative: return compare(x[0], ">=");
    case AtomKind::IsZero: return compare(x[0], "==");
    case AtomKind::NonZero: return compare(x[0], "!=");
    case AtomKind::PerRow:
    case AtomKind::Bracket: break;
  }
  return print(x[0]);
}

}  // namespace ingot
