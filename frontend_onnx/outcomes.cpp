#include "frontend_onnx/outcomes.hpp"

#include "frontend_onnx/stacks.hpp"

namespace ingot::frontend {
namespace {

constexpr int kMostOutcomes = 16;
constexpr int kMostForksTried = 128;

Values valuesOf(const Data& data) {
  const Arrays parts = data.parts();
  return {parts.begin(), parts.end()};
}

/// The same, with more nodes at its end.
Outcome extended(Builder& builder, const Outcome& outcome, const std::function<void(Data&)>& change) {
  Outcome longer(builder, [&] {
    builder.absorb(outcome.block);
    Results results = outcome.results;
    change(results.data);
    return results;
  });
  if (longer.refusal) std::rethrow_exception(longer.refusal);
  return longer;
}

/// For the sequences that must become stacks before a branch can return either.
std::map<size_t, ItemType> stackTypesOf(const Data& a, const Data& b, size_t symbolsBefore) {
  std::map<size_t, ItemType> types;
  for (size_t k = 0; k < a.size(); ++k) {
    const bool areLists = std::holds_alternative<Arrays>(a[k]) && std::holds_alternative<Arrays>(b[k]);
    if (isSequence(a[k]) && isSequence(b[k]) && !(areLists && lengthOf(a[k]) == lengthOf(b[k]))) {
      types.emplace(k, commonType(itemTypeOf(a[k], symbolsBefore), itemTypeOf(b[k], symbolsBefore)).value());
    }
  }
  return types;
}

/// They are not if only one fills an optional, for one.
bool areOfOneKind(const Datum& a, const Datum& b) {
  if (a.index() != b.index()) return isSequence(a) && isSequence(b);
  return !std::holds_alternative<Labelled>(a) || std::get<Labelled>(a).labels == std::get<Labelled>(b).labels;
}

/// The type that holds either branch's result.
TensorType eitherType(Builder& builder, Value a, Value b) {
  if (a.dtype() != b.dtype()) throw UserError(text("its branches give ", a.type(), " and ", b.type()));
  TensorType type = a.type();
  for (size_t axis = 0; axis < a.rank(); ++axis) {
    Expr& size = type.shape[axis];
    if (size == b.shape()[axis]) continue;
    const Interval bounds = hull(size.bounds(), b.shape()[axis].bounds());
    size = builder.newSymbol("branch", {std::max<int64_t>(bounds.lo, 0), bounds.hi});
  }
  return type;
}

/// One formula for a size of both outcomes. Often the condition is that a symbol is 1, and the general size serves.
Expr eitherSize(Expr condition, Expr then, Expr otherwise) {
  for (const Atom* variable : condition.variables()) {
    const auto atOne = [&](Expr size) { return substitute(size, Expr::of(variable), 1); };
    if (condition == equal(Expr::of(variable), 1) && atOne(then) == atOne(otherwise)) return otherwise;
  }
  return select(condition, then, otherwise);
}

/// Gives the tensors of both outcomes one rank, with leading ones, and where it can one shape, so that what follows
/// from the inputs' shapes is still known before the call.
class SharedShapes {
 public:
  SharedShapes(Expr condition, const Results& then, const Results& otherwise, size_t symbolsBefore) {
    for (size_t k = 0; k < then.data.size(); ++k) {
      const auto* a = std::get_if<Array>(&then.data[k]);
      const auto* b = std::get_if<Array>(&otherwise.data[k]);
      if (a == nullptr || b == nullptr) continue;
      const size_t rank = std::max(a->rank(), b->rank());
      auto& [first, second] = shapes_[k] = {concatenated(Shape(rank - a->rank(), 1), a->shape()),
                                            concatenated(Shape(rank - b->rank(), 1), b->shape())};
      for (size_t axis = 0; axis < rank; ++axis) {
        if (isAmongFirst(first[axis], symbolsBefore) && isAmongFirst(second[axis], symbolsBefore))
          first[axis] = second[axis] = eitherSize(condition, first[axis], second[axis]);
      }
      const auto rankIn = [&](const Results& results, const Array& x) {
        return results.ranks.contains(k) ? results.ranks.at(k) : Expr(x.rank());
      };
      const Expr either = select(condition, rankIn(then, *a), rankIn(otherwise, *b));
      if (!either.isConstant()) ranks.emplace(k, either);
    }
  }

  void apply(bool outcome, Data& data) const {
    for (const auto& [k, shapes] : shapes_) {
      auto& x = std::get<Array>(data[k]);
      const Shape& shape = shapes[outcome ? 0 : 1];
      x = x.alignedAt(shape.size() - x.rank(), shape.size()).requireShape(shape, "a result");
    }
  }

  std::map<size_t, Expr> ranks;

 private:
  std::map<size_t, std::array<Shape, 2>> shapes_;
};

std::string describe(const UserError& error) {
  return text(error.what(), error.fix().empty() ? "" : "; ", error.fix());
}

[[noreturn]] void refuseMoreOutcomes(OpenRank open) {
  open.refusal = UserError(text(open.refusal.what(), ", and the model would have to be compiled for over ",
                                kMostOutcomes, " combinations of ranks"),
                           open.refusal.fix());
  open.isFinal = true;
  throw open;
}

}  // namespace

Outcome::Outcome(Builder& builder, const std::function<Results()>& lower) {
  try {
    block = builder.block({}, [&](const Values&) { return valuesOf((results = lower()).data); });
  } catch (const UserError& error) {
    refusal = std::current_exception();
    cause = describe(error);
    isMisfit = error.fix().empty();
  }
}

std::optional<Results> onlyOutcome(Builder& builder, Expr condition, const Outcome& then, const Outcome& otherwise) {
  if (then.refusal && otherwise.refusal) std::rethrow_exception(then.refusal);
  if (!then.refusal && !otherwise.refusal) return std::nullopt;
  const Outcome& fitting = then.refusal ? otherwise : then;
  builder.require(then.refusal ? negation(condition) : condition,
                  "these inputs lead to nodes that they do not fit: " + (then.refusal ? then : otherwise).cause);
  builder.absorb(fitting.block);
  return fitting.results;
}

std::optional<Data> eitherOutcome(Builder& builder, Expr condition, const Outcome& then, const Outcome& otherwise,
                                  size_t symbolsBefore) {
  if (!std::ranges::equal(then.results.data, otherwise.results.data, areOfOneKind)) return std::nullopt;
  const std::map<size_t, ItemType> stackTypes = stackTypesOf(then.results.data, otherwise.results.data, symbolsBefore);
  const auto withStacks = [&](const Outcome& outcome) {
    const auto stackUp = [&](Data& data) {
      for (const auto& [k, type] : stackTypes) data[k] = asStack(builder, data[k], type);
    };
    return stackTypes.empty() ? outcome : extended(builder, outcome, stackUp);
  };
  const Outcome first = withStacks(then);
  op::If node{condition, first.block, withStacks(otherwise).block};
  if (!std::ranges::equal(node.then.results, node.otherwise.results, {}, &Value::rank, &Value::rank))
    return std::nullopt;
  const auto types = mapped(counting(node.then.results.size()), [&](size_t k) {
    return eitherType(builder, node.then.results[k], node.otherwise.results[k]);
  });
  const Values parts = builder.addWithEffects(std::move(node), {}, types);
  return first.results.data.withParts(mapped(parts, [&](Value part) { return Array(builder, part); }));
}

Results forEachOutcome(Import& import, const OpenRank& open, bool allowsOpenRanks,
                       const std::function<Results()>& rest) {
  Builder& builder = import.builder;
  const auto assuming = [&](bool outcome) {
    builder.require(outcome ? open.condition : negation(open.condition), describe(open.refusal));
    return rest();
  };
  const bool isSpent = ++import.forksTried > kMostForksTried;
  if (open.usual && (isSpent || import.takesUsualOutcomes || import.forks + 1 >= kMostOutcomes))
    return assuming(*open.usual);
  if (isSpent) refuseMoreOutcomes(open);

  const size_t symbolsBefore = builder.symbolCount();
  const int forksBefore = import.forks;
  // One that has a usual outcome takes its share of the limit at once, so that it can never pass it.
  import.forks += open.usual ? 1 : 0;
  const Outcome otherwise(builder, [&] { return assuming(false); });
  const Outcome then(builder, [&] { return assuming(true); });
  if (then.refusal && otherwise.refusal && open.usual == false) std::rethrow_exception(otherwise.refusal);
  if (std::optional<Results> results = onlyOutcome(builder, open.condition, then, otherwise)) {
    import.forks -= open.usual ? 1 : 0;
    return *std::move(results);
  }
  if (!open.usual && ++import.forks >= kMostOutcomes) refuseMoreOutcomes(open);

  const SharedShapes shapes(open.condition, then.results, otherwise.results, symbolsBefore);
  if (shapes.ranks.empty() || allowsOpenRanks) {
    const auto shaped = [&](const Outcome& outcome, bool which) {
      return extended(builder, outcome, [&](Data& data) { shapes.apply(which, data); });
    };
    const Outcome first = shaped(then, true);
    if (auto data = eitherOutcome(builder, open.condition, first, shaped(otherwise, false), symbolsBefore))
      return {*std::move(data), shapes.ranks};
  }
  import.forks = forksBefore;
  throw open;
}

}  // namespace ingot::frontend
