#include "frontend_onnx/loops.hpp"

#include <utility>

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/scope.hpp"
#include "frontend_onnx/stacks.hpp"

namespace ingot::frontend {
namespace {

/// Whether a size mentions `symbol`, or one made after it.
bool isNewerThan(Expr size, Expr symbol) { return !isAmongFirst(size, symbol.atom()->number - 1); }

/// Gives a symbol to each size that a turn changes. Returns whether there was one.
bool generalize(Builder& builder, std::vector<TensorType>& types, const Arrays& next, Expr turn) {
  if (next.size() != types.size()) throw UserError(text("a turn gives ", next.size(), " values for ", types.size()));
  bool changed = false;
  for (size_t k = 0; k < types.size(); ++k) {
    if (next[k].dtype() != types[k].dtype || next[k].rank() != types[k].shape.size()) {
      throw UserError(text("a carried value changes its type or rank, from ", types[k], " to ", next[k].type()));
    }
    for (size_t axis = 0; axis < next[k].rank(); ++axis) {
      Expr& size = types[k].shape[axis];
      if (size == next[k].size(axis) || isNewerThan(size, turn)) continue;
      size = builder.newSymbol("carried", {0, kMaxDimension});
      changed = true;
    }
  }
  return changed;
}

/// Carries the stacks and copies them every turn, for items whose shapes are worked out inside the loop.
Arrays buildGrowingStacks(Builder& builder, std::optional<Expr> limit, Expr enters, const Arrays& initial,
                          const LoopBody& body, const Arrays& items) {
  const Arrays empty = mapped(items, [&](const Array& item) {
    return item.with(builder.constant(Tensor(item.dtype(), std::vector<int64_t>(item.rank() + 1))));
  });
  return buildLoop(builder, std::move(limit), enters, concatenated(initial, empty),
                   [&](Expr turn, const Arrays& carried) {
                     Turn next = body(turn, picked(carried, counting(initial.size())));
                     for (const Array& item : std::exchange(next.stacked, {})) {
                       const Array earlier = withItemsOfShape(carried[next.carried.size()], item.shape());
                       next.carried.push_back(concat({earlier, stack({item}, 0)}, 0));
                     }
                     return next;
                   });
}

/// Finds out how the sequences must be carried, by building the loop again whenever a turn shows more variety.
class DataLoop {
 public:
  using Body = std::function<DataTurn(Expr, const Data&)>;

  DataLoop(Builder& builder, Data initial, const Body& body)
      : builder_(builder), body_(body), ownCount_(initial.size()), initial_(std::move(initial)) {
    for (const Datum& datum : initial_) types_.push_back(isSequence(datum) ? itemTypeOf(datum) : std::nullopt);
  }

  Data build(const std::optional<Expr>& limit, Expr enters) {
    for (;;) {
      try {
        const Data start = inForm(initial_);
        const Arrays parts = buildLoop(builder_, limit, enters, start.parts(), [&](Expr turn, const Arrays& carried) {
          return turnFrom(turn, start.withParts(carried));
        });
        Data results = start.withParts(parts);
        const auto stacks = parts.begin() + std::ssize(start.parts());
        results.insert(results.begin() + static_cast<ptrdiff_t>(ownCount_), stacks, parts.end() - stackedLists_);
        for (auto list = parts.end() - stackedLists_; list != parts.end(); ++list) results.emplace_back(Stack{*list});
        return results;
      } catch (const Again&) {  // NOLINT(bugprone-empty-catch): what was learned is in the members.
      }
    }
  }

 private:
  struct Again {};

  Data inForm(Data data) const {
    for (size_t k = 0; k < data.size(); ++k) {
      if (const std::optional<ItemType>& type = types_[k]) data[k] = asStack(builder_, data[k], *type);
    }
    return data;
  }

  Turn turnFrom(Expr turn, const Data& carried) {
    DataTurn next = body_(turn, Data(carried.begin(), carried.begin() + static_cast<ptrdiff_t>(ownCount_)));
    requireSameKinds(next);
    const auto isUneven = [&](const Array& item) {
      return contains(itemTypeOf(Arrays{item}, symbolsBefore_).value().sizes, std::nullopt);
    };
    if (carried.size() == ownCount_ && std::ranges::any_of(next.listed, isUneven)) {
      initial_.resize(ownCount_ + next.listed.size(), Arrays());
      types_.resize(initial_.size());
      throw Again();
    }
    for (size_t k = ownCount_; k < carried.size(); ++k)
      next.carried.push_back(joinedSequences(builder_, carried[k], Arrays{next.listed[k - ownCount_]}));
    if (carried.size() > ownCount_) next.listed.clear();
    stackedLists_ = std::ssize(next.listed);

    const auto before = types_;
    for (size_t k = 0; k < carried.size(); ++k) {
      if (isSequence(carried[k])) types_[k] = commonType(types_[k], itemTypeOf(next.carried[k], symbolsBefore_));
    }
    if (types_ != before) throw Again();
    return {inForm(next.carried).parts(), concatenated(next.stacked, next.listed), next.continues};
  }

  void requireSameKinds(const DataTurn& next) const {
    for (size_t k = 0; k < ownCount_; ++k) {
      const Datum& before = initial_[k];
      const Datum& after = next.carried[k];
      if (isSequence(before) && isSequence(after)) continue;
      const Arrays tensors = Data{before, after}.tensors();
      if (tensors[0].rank() == tensors[1].rank()) continue;
      throw RankChanges(
          UserError(text("a carried value changes its rank, from ", tensors[0].type(), " to ", tensors[1].type())),
          mapped(next.stacked, std::mem_fn(&Value::type)));
    }
  }

  Builder& builder_;
  const Body& body_;
  size_t ownCount_;
  /// The body's own, and then the sequences of listed items if those are uneven.
  Data initial_;
  std::vector<std::optional<ItemType>> types_;
  ptrdiff_t stackedLists_ = 0;
  size_t symbolsBefore_ = builder_.symbolCount();
};

}  // namespace

Results lowerTurn(const Call& call, const GraphDef& body, Expr turn, const Data& arguments, bool allowsOpenRanks) {
  Exprs& turns = call.scope().import().turns;
  turns.push_back(turn);
  const auto leave = [](Exprs* entered) { entered->pop_back(); };
  const std::unique_ptr<Exprs, decltype(leave)> leaver(&turns);
  return call.scope().lowerNested(body, arguments, allowsOpenRanks);
}

Array withItemsOfShape(const Array& stack, const Shape& item) {
  const Shape shape = concatenated({stack.size(0)}, item);
  if (stack.rank() != shape.size()) throw UserError("a value that it stacks changes its rank from turn to turn");
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    stack.builder().require(either(equal(shape[0], 0), equal(stack.size(axis), shape[axis])),
                            "a value that it stacks changes its shape from turn to turn");
  }
  return stack.view(shape, {.index = anyIndex(shape)});
}

Data buildDataLoop(Builder& builder, const std::optional<Expr>& limit, Expr enters, const Data& initial,
                   const std::function<DataTurn(Expr turn, const Data& carried)>& body) {
  return DataLoop(builder, initial, body).build(limit, std::move(enters));
}

Arrays buildLoop(Builder& builder, std::optional<Expr> limit, Expr enters, const Arrays& initial,
                 const LoopBody& body) {
  if (limit == 1 && enters == 1) {
    const Turn only = body(0, initial);
    return concatenated(only.carried, mapped(only.stacked, [](const Array& item) { return stack({item}, 0); }));
  }
  const auto wrap = [&](Value value) { return Array(builder, value); };
  const auto within = [&](Expr turn) { return limit ? less(turn, *limit) : 1; };
  op::Loop loop{.turn = builder.newSymbol("turn", {0, kMaxSizeValue}), .enter = both(enters, within(0))};
  std::vector<TensorType> types = mapped(initial, [](const Array& value) { return value.type(); });
  Turn turn;
  do {
    loop.body = builder.block(types, [&](const Values& parameters) {
      turn = body(loop.turn, mapped(parameters, wrap));
      const Arrays results = concatenated(turn.carried, turn.stacked);
      return Values(results.begin(), results.end());
    });
  } while (generalize(builder, types, turn.carried, loop.turn));
  loop.repeat = both(turn.continues, within(loop.turn + 1));

  for (const Array& value : turn.stacked) {
    if (std::ranges::any_of(value.shape(), [&](Expr size) { return isNewerThan(size, loop.turn); })) {
      return buildGrowingStacks(builder, limit, enters, initial, body, turn.stacked);
    }
    types.push_back({value.dtype(), concatenated({loop.turn}, value.shape())});
  }
  Arrays results = mapped(builder.addWithEffects(std::move(loop), {initial.begin(), initial.end()}, types), wrap);
  if (limit && enters == 1 && turn.continues == 1) {
    // The number of turns is known beforehand, so later shapes need not wait for the loop.
    const Expr turns = builder.knownMax(*limit, 0);
    for (Array& stack : std::span(results).subspan(initial.size())) stack = stack.slice(0, 0, turns);
  }
  return results;
}

}  // namespace ingot::frontend
