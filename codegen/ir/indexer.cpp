#include "codegen/ir/indexer.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

/// Above the numbers of a tensor's axes, so that a kernel's indices are never taken for those.
constexpr size_t kFirstIndexNumber = 100;

bool fitsIn32Bits(Expr a) { return a.bounds().within({0, UINT32_MAX}); }

}  // namespace

Indexer::Indexer(Writer& writer, int lanes) : writer_(writer), lanes_(lanes), lane_(newIndex(lanes)) {
  bound_[lane_.atom()] = writer.pure(Op::Ramp, {DType::I64, lanes}, {});
}

Expr Indexer::newIndex(Expr extent) { return Expr::index(kFirstIndexNumber + indexCount_++, extent); }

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

Val Indexer::lower(Expr a) {
  if (a.isConstant()) return writer_.integer(a.value());
  std::optional<Val> sum;
  for (const Term& term : outermostFirst(a)) sum = sum ? *sum + lower(term) : lower(term);
  return a.constantTerm() == 0 ? *sum : *sum + writer_.integer(a.constantTerm());
}

Val Indexer::lower(const Term& term) {
  std::vector<const Atom*> factors = term.factors;
  std::ranges::stable_sort(factors, {}, [&](const Atom* factor) { return depthOf(Expr::of(factor)); });
  std::optional<Val> result;
  if (term.coefficient != 1) result = writer_.integer(term.coefficient);
  for (const Atom* factor : factors) result = result ? *result * lower(*factor) : lower(*factor);
  return *result;
}

Val Indexer::lower(const Atom& atom) {
  if (const Expr whole = Expr::of(&atom); !whole.hasIndices()) {
    return writer_.pure(Op::Scalar, {}, {}, static_cast<int64_t>(addUnique(scalars_, whole)));
  }
  const Exprs& x = atom.operands;
  switch (atom.kind) {
    case AtomKind::Index: return convert(bound_.at(&atom), DType::I64);
    case AtomKind::FloorDiv: return divide(ScalarOp::Div, x[0], x[1]);
    case AtomKind::Mod: return divide(ScalarOp::Rem, x[0], x[1]);
    case AtomKind::Min:
    case AtomKind::Max: {
      const Val first = lower(x[0]);
      return binary(atom.kind == AtomKind::Min ? ScalarOp::Min : ScalarOp::Max, first, lower(x[1]));
    }
    case AtomKind::Broadcast: return lower(select(equal(x[0], 1), x[1], x[0]));
    case AtomKind::Select:
      return writer_.arithmetic(ScalarOp::Select, {boolean(x[0]), lower(x[1]), lower(x[2])}, DType::I64);
    default: return convert(test(atom), DType::I64);
  }
}

Val Indexer::divide(ScalarOp function, Expr dividend, Expr divisor) {
  const Val a = lower(dividend);
  // Lifted out of a loop that never runs, this may meet the sizes of an empty tensor.
  const Val d = divisor.isConstant() ? lower(divisor) : binary(ScalarOp::Max, lower(divisor), writer_.integer(1));
  if (dividend.bounds().lo >= 0) {
    const DType type = fitsIn32Bits(dividend) && fitsIn32Bits(divisor) ? DType::U32 : DType::U64;
    const Val narrow = convert(a, type);
    return convert(binary(function, narrow, convert(d, type)), DType::I64);
  }
  const Val remainder = binary(ScalarOp::Rem, a, d);
  const Val roundedUp = remainder < 0;
  if (function == ScalarOp::Rem) return select(roundedUp, remainder + d, remainder);
  const Val quotient = a / d;
  return quotient - convert(roundedUp, DType::I64);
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
    return writer_.integer(0) <= lower(a);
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
  for (const Term& term : outermostFirst(elements)) by(lower(term));
  if (elements.constantTerm() != 0) by(writer_.integer(elements.constantTerm()));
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
