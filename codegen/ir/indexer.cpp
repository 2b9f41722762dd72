#include "codegen/ir/indexer.hpp"

#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

/// Above the numbers of a tensor's axes, so that a kernel's indices are never taken for those.
constexpr size_t kFirstIndexNumber = 100;

bool fitsIn32Bits(Expr a) { return a.bounds().within({0, UINT32_MAX}); }

}  // namespace

void Indexer::useLanes(int lanes) {
  lanes_ = lanes;
  lane_ = bind(writer_.pure(Op::Ramp, {typeFor(lanes), lanes}, {}), lanes);
}

Expr Indexer::newIndex(Expr extent) {
  return indices_.emplace_back(Expr::index(kFirstIndexNumber + indices_.size(), extent));
}

Expr Indexer::bind(Val value, Expr extent) {
  const Expr index = newIndex(extent);
  bound_[index.atom()] = value;
  return index;
}

Expr Indexer::alias(Expr definition, Expr extent) {
  if (definition.isConstant()) return definition;
  const Expr index = newIndex(extent);
  aliases_[index.atom()] = expanded(definition);
  return index;
}

Expr Indexer::expanded(Expr a) const {
  if (std::ranges::none_of(a.variables(), [&](const Atom* variable) { return aliases_.contains(variable); })) return a;
  return substitute(a, [&](const Atom& variable) {
    const auto found = aliases_.find(&variable);
    return found == aliases_.end() ? std::nullopt : std::optional(found->second);
  });
}

bool Indexer::varies(Expr a) const {
  return std::ranges::any_of(expanded(a).variables(), [&](const Atom* variable) {
    return variable->kind == AtomKind::Index && bound_.at(variable).isVector();
  });
}

std::optional<Expr> Indexer::laneStride(Expr a) const {
  if (lanes_ == 1) return 0;
  a = expanded(a);
  const std::optional<Expr> stride = strideOf(a, lane_);
  return stride && !varies(*stride) && !varies(a - *stride * lane_) ? stride : std::nullopt;
}

Expr Indexer::unsettled(Expr condition) const {
  if (condition.isConstant()) return condition;
  return expanded(product(filtered(conjuncts(condition), [&](Expr part) { return !contains(settled_, part); })));
}

size_t Indexer::depthOf(Expr a) const {
  size_t depth = 0;
  for (const Atom* variable : a.variables()) {
    if (variable->kind == AtomKind::Index) depth = std::max(depth, writer_.depthOf(bound_.at(variable)) + 1);
  }
  return depth;
}

std::vector<Term> Indexer::outermostFirst(Expr a) const {
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  std::ranges::stable_sort(
      terms, {}, [&](const Term& term) { return std::pair(varies(Expr::of(term)), depthOf(Expr::of(term))); });
  return terms;
}

DType Indexer::typeFor(Expr a) const {
  if (!writer_.target().prefersNarrowIndices) return DType::I64;
  // The terms may be added in any order.
  Interval reach = hull({0, 0}, {a.constantTerm(), a.constantTerm()});
  for (const Term& term : a.terms()) reach = reach + hull({0, 0}, Expr::of(term).bounds());
  return reach.within({-INT32_MAX, INT32_MAX}) ? DType::I32 : DType::I64;
}

Val Indexer::combine(ScalarOp function, Val a, Val b, DType type) {
  const Val first = convert(a, type);
  return writer_.arithmetic(function, {first, convert(b, type)}, type, type == DType::I32 ? kExact : 0);
}

Val Indexer::lower(Expr a) {
  const DType type = typeFor(a);
  const Val constant = writer_.constant(Scalar::ofInteger(type, a.constantTerm()));
  if (a.isConstant()) return constant;
  std::optional<Val> sum;
  for (const Term& term : outermostFirst(a)) sum = sum ? combine(ScalarOp::Add, *sum, lower(term), type) : lower(term);
  return a.constantTerm() == 0 ? convert(*sum, type) : combine(ScalarOp::Add, *sum, constant, type);
}

Val Indexer::lower(const Term& term) {
  std::vector<const Atom*> factors = term.factors;
  std::ranges::stable_sort(factors, {}, [&](const Atom* factor) { return depthOf(Expr::of(factor)); });
  std::optional<Val> result;
  if (term.coefficient != 1) result = lower(Expr(term.coefficient));
  const DType type = typeFor(Expr::of(term));
  for (const Atom* factor : factors) {
    result = result ? combine(ScalarOp::Mul, *result, lower(*factor), type) : lower(*factor);
  }
  return *result;
}

Val Indexer::lower(const Atom& atom) {
  const Expr whole = Expr::of(&atom);
  const DType type = typeFor(whole);
  if (!whole.hasIndices()) {
    return convert(writer_.pure(Op::Scalar, {}, {}, static_cast<int64_t>(addUnique(scalars_, whole))), type);
  }
  const Exprs& x = atom.operands;
  switch (atom.kind) {
    case AtomKind::Index: return convert(bound_.at(&atom), type);
    case AtomKind::PerRow: return convert(loadRow_(atom.number, x[1]), type);
    case AtomKind::FloorDiv: return convert(divide(ScalarOp::Div, x[0], x[1]), type);
    case AtomKind::Mod: return convert(divide(ScalarOp::Rem, x[0], x[1]), type);
    case AtomKind::Min:
    case AtomKind::Max: {
      const ScalarOp function = atom.kind == AtomKind::Min ? ScalarOp::Min : ScalarOp::Max;
      const Val first = lower(x[0]);
      return convert(combine(function, first, lower(x[1]), std::max(typeFor(x[0]), typeFor(x[1]))), type);
    }
    case AtomKind::Broadcast: return convert(lower(select(equal(x[0], 1), x[1], x[0])), type);
    case AtomKind::Select:
      return writer_.arithmetic(ScalarOp::Select,
                                {boolean(x[0]), convert(lower(x[1]), type), convert(lower(x[2]), type)}, type);
    default: return convert(test(atom), type);
  }
}

Val Indexer::divide(ScalarOp function, Expr dividend, Expr divisor) {
  const DType common = std::max(typeFor(dividend), typeFor(divisor));
  const Val a = convert(lower(dividend), common);
  const Val given = convert(lower(divisor), common);
  // Lifted out of a loop that never runs, this may meet the sizes of an empty tensor.
  const Val d = divisor.isConstant() ? given : binary(ScalarOp::Max, given, given.like(1));
  if (dividend.bounds().lo >= 0) {
    const DType type = fitsIn32Bits(dividend) && fitsIn32Bits(divisor) ? DType::U32 : DType::U64;
    const Val narrow = convert(a, type);
    return binary(function, narrow, convert(d, type));
  }
  const Val remainder = binary(ScalarOp::Rem, a, d);
  const Val roundedUp = remainder < 0;
  if (function == ScalarOp::Rem) return select(roundedUp, remainder + d, remainder);
  const Val quotient = a / d;
  return quotient - convert(roundedUp, common);
}

Val Indexer::test(const Atom& atom) {
  const Expr whole = Expr::of(&atom);
  if (atom.kind == AtomKind::Index && bound_.at(&atom).type().element == DType::Bool) return bound_.at(&atom);
  const bool compares =
      atom.kind == AtomKind::NonNegative || atom.kind == AtomKind::IsZero || atom.kind == AtomKind::NonZero;
  if (!compares || !whole.hasIndices()) return !equal(lower(whole), 0);
  const Expr a = atom.operands[0];
  if (atom.kind != AtomKind::NonNegative)
    return atom.kind == AtomKind::IsZero ? equal(lower(a), 0) : !equal(lower(a), 0);

  // A bound on the lane number, as every tail has, is compared in 32 bits: one register instead of two.
  constexpr int64_t kReach = 1 << 20;
  const std::optional<Expr> stride = laneStride(a);
  if (!stride || *stride == 0 || !stride->isConstant() || std::abs(stride->value()) > kReach / lanes_) {
    const Val value = lower(a);
    return value.like(0) <= value;
  }
  const Val start = convert(lower(clamp(a - *stride * lane_, -kReach, kReach)), DType::I32);
  return writer_.pure(Op::Ramp, {DType::I32, lanes_}, {}) * static_cast<double>(-stride->value()) <= start;
}

Val Indexer::boolean(Expr condition) {
  condition = unsettled(condition);
  if (condition.isConstant()) return writer_.constant(Scalar::ofInteger(DType::Bool, condition.value()));
  const bool isProduct = condition.terms().size() == 1 && condition.constantTerm() == 0;
  if (!isProduct) return !equal(lower(condition), 0);
  std::vector<const Atom*> factors = condition.terms()[0].factors;
  std::ranges::stable_sort(factors, {}, [&](const Atom* factor) { return depthOf(Expr::of(factor)); });
  std::optional<Val> all;
  for (const Atom* factor : factors) all = all ? *all & test(*factor) : test(*factor);
  return *all;
}

Val Indexer::advance(Val address, Expr elements) {
  elements = expanded(elements);
  const auto by = [&](Val step) { address = writer_.pure(Op::Advance, address.type(), {address, step}); };
  // A GPU adds 64-bit numbers in two instructions, so it sums the terms of each loop first.
  Expr run = 0;
  for (const Term& term : outermostFirst(elements)) {
    const Expr step = Expr::of(term);
    if (run != 0 && (!writer_.target().prefersNarrowIndices || depthOf(step) != depthOf(run)))
      by(lower(std::exchange(run, 0)));
    run = run + step;
  }
  if (run != 0) by(lower(run));
  if (elements.constantTerm() != 0) by(lower(Expr(elements.constantTerm())));
  return address;
}

void Indexer::loop(Expr count, const std::function<void(Expr)>& body, int unroll) {
  if (count.bounds().hi <= 0) return;
  if (count == 1) return body(0);
  writer_.repeat(integer(count), [&](Val counter) { body(bind(counter, count)); }, unroll);
}

void Indexer::when(Expr condition, const Emit& then, const Emit& otherwise) {
  const Expr open = unsettled(condition);
  if (open.isConstant()) {
    if (const Emit& taken = open != 0 ? then : otherwise) taken();
    return;
  }
  invariant(!varies(open), "a branch differs between lanes");
  const Emit knowing = [&] {
    const Exprs before = settled_;
    settled_ = concatenated(settled_, conjuncts(condition));
    then();
    settled_ = before;
  };
  writer_.branch(boolean(condition), knowing, otherwise);
}

}  // namespace ingot::kernel
