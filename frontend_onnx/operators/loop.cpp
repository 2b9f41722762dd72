#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"
#include "frontend_onnx/stacks.hpp"

namespace ingot::frontend {
namespace {

/// If all that a body does with its carried value `k` is to append one item, makes that item its output instead.
bool yieldAppendedItem(GraphDef& body, size_t k) {
  if (body.inputs.size() < k + 3 || body.outputs.size() < k + 2) return false;
  const std::string before = body.inputs[k + 2].name;
  const std::string after = body.outputs[k + 1].name;
  const auto append = std::ranges::find_if(body.nodes, [&](const NodeDef& node) {
    return node.qualifiedType() == "SequenceInsert" && node.inputs.size() == 2 && node.inputs[0] == before &&
           node.outputs.size() == 1 && node.outputs[0] == after;
  });
  if (append == body.nodes.end()) return false;
  body.outputs[k + 1].name = append->inputs[1];
  body.nodes.erase(append);
  body.inputs[k + 2].name.clear();
  orderNodes(body);
  return !contains(body.captures, before) && !contains(body.captures, after);
}

/// The first turns of a Loop may be written out: all of them, so that the body can do anything with the sequences that
/// it carries, or those in which a rank changes. If only some turn changes one, a loop runs up to that turn, and
/// another from there on.
class Loop {
 public:
  explicit Loop(const Call& call)
      : call_(call),
        carried_(call.inputs().begin() + std::min<ptrdiff_t>(2, std::ssize(call.inputs())), call.inputs().end()),
        limit_(call.hasInput(0) ? std::optional(call.size(0)) : std::nullopt),
        continues_(call.hasInput(1) ? conditionOf(call[1]) : 1) {}

  Data lower() {
    constexpr int kMostChanges = 3;
    const bool unrolls =
        !std::ranges::all_of(carried_, [](const Datum& datum) { return std::holds_alternative<Array>(datum); }) &&
        limit_ && limit_->isConstant() && limit_->value() <= kMaxListLength;
    while (unrolls && goesOn() == 1) writeOutTurn();
    if (turns_ != 0 && goesOn() == 0) return withEarlierTurns(carried_);
    for (int changes = 0;; ++changes) {
      const size_t symbolsBefore = call_.builder().symbolCount();
      try {
        return withEarlierTurns(laterTurns());
      } catch (const OpenRank& open) {
        if (open.usual || open.isFinal || isAmongFirst(open.condition, symbolsBefore)) throw;
        return after(call_, turnsUntilARankRises(open.refusal));
      } catch (const RankChanges& change) {
        if (changes == kMostChanges) throw UserError(change.what(), "export the model with one rank for it");
        if (!call_.scope().import().outcomeOf({goesOn(), change}))
          return withEarlierTurns(withoutTurns(change.stacked));
        writeOutTurn();
      }
    }
  }

 private:
  /// Where a loop has stopped, because it has ended or because a turn has raised a rank.
  struct Pause {
    /// Those that may have risen have the higher rank, with leading ones.
    Data carried;
    Expr continues;
    Expr turns;
    /// By carried value: whether it has.
    std::map<size_t, Expr> hasRisen;
    Data start;
    UserError refusal;
  };

  static Array withRank(Array x, size_t rank) {
    while (x.rank() > rank) x = x.at(0, 0);
    return x.alignedAt(rank - x.rank(), rank);
  }

  Pause turnsUntilARankRises(const UserError& cause) const {
    Builder& builder = call_.builder();
    const GraphDef& body = call_.graph("body");
    const UserError refusal(cause.what(), "export the model with one rank for what the loop carries");
    const auto rankAt = [](const Data& data, size_t k) { return std::get<Array>(data[k]).rank(); };
    std::map<size_t, Expr> ranks;
    DataTurn trial;
    const Block unused = builder.block({}, [&](const Values&) {
      trial = turnOf(body, builder.newSymbol("turn", {0, kMaxSizeValue}), carried_, &ranks);
      return Values();
    });
    const Axes rising = mapped(ranks, [](const auto& entry) { return entry.first; });
    const auto rises = [&](size_t k) { return k < carried_.size() && rankAt(trial.carried, k) > rankAt(carried_, k); };
    if (rising.empty() || !trial.stacked.empty() || !std::ranges::all_of(rising, rises)) throw refusal;

    const auto marks = [&](const Exprs& sizes) {
      return stack(mapped(sizes, [&](Expr size) { return call_.wrap(builder.iota({}, size)); }), 0);
    };
    const auto ranked = [&](Data data, const Data& like) {
      for (const size_t k : rising) data[k] = withRank(std::get<Array>(data[k]), rankAt(like, k));
      return data;
    };
    Data start = ranked(carried_, trial.carried);
    start.emplace_back(marks(concatenated(Exprs(rising.size(), 0), {continues_, turns_})));
    Data last = buildDataLoop(builder, turnsLeft(), continues_, start, [&](Expr turn, const Data& carried) {
      DataTurn next = turnOf(body, turn + turns_, ranked({carried.begin(), carried.end() - 1}, carried_), &ranks);
      if (ranks.size() != rising.size()) throw refusal;
      const Exprs risen = mapped(rising, [&](size_t k) {
        const Expr isHigh = equal(ranks.at(k), rankAt(trial.carried, k));
        builder.require(either(isHigh, equal(ranks.at(k), rankAt(carried_, k))), "a carried value takes a third rank");
        return isHigh;
      });
      next.carried.emplace_back(marks(concatenated(risen, {next.continues, turn + turns_ + 1})));
      for (const Expr isHigh : risen) next.continues = both(next.continues, negation(isHigh));
      return next;
    });
    const Exprs ends = builder.readSizes(std::get<Array>(last.back()), {0, kMaxSizeValue});
    last.pop_back();
    Pause pause{last, less(0, ends.end()[-2]), ends.back(), {}, carried_, refusal};
    for (size_t k = 0; k < rising.size(); ++k) pause.hasRisen.emplace(rising[k], less(0, ends[k]));
    return pause;
  }

  static Data after(const Call& call, const Pause& pause) {
    Loop rest(call);
    call.disregard({"body"});
    rest.carried_ = pause.carried;
    rest.continues_ = pause.continues;
    rest.turns_ = pause.turns;
    bool hasEnded = true;
    for (const auto& [k, hasRisen] : pause.hasRisen) {
      const Resumption resume = [pause](const Call& again) { return after(again, pause); };
      if (call.scope().import().outcomeOf({.condition = hasRisen, .refusal = pause.refusal, .resume = resume})) {
        hasEnded = false;
      } else {
        rest.carried_[k] = withRank(std::get<Array>(pause.carried[k]), std::get<Array>(pause.start[k]).rank());
      }
    }
    return hasEnded ? rest.carried_ : rest.lower();
  }

  std::optional<Expr> turnsLeft() const { return limit_ ? std::optional(*limit_ - turns_) : std::nullopt; }
  Expr goesOn() const { return limit_ ? both(continues_, less(turns_, *limit_)) : continues_; }

  /// The number of the turn and the condition are lists of one, if the body declares them so. With `openRanks`, the
  /// carried values may have those.
  DataTurn turnOf(const GraphDef& body, Expr turn, const Data& carried,
                  std::map<size_t, Expr>* openRanks = nullptr) const {
    const auto asDeclared = [&](size_t k, Value scalar) {
      const bool isList = k < body.inputs.size() && body.inputs[k].shape && body.inputs[k].shape->size() == 1;
      return call_.wrap(scalar).reshape(Shape(isList ? 1 : 0, 1));
    };
    Data arguments = {asDeclared(0, call_.builder().iota({}, turn)),
                      asDeclared(1, call_.builder().scalar(DType::Bool, 1))};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const auto [results, ranks] = lowerTurn(call_, body, turn, arguments, openRanks != nullptr);
    if (openRanks != nullptr) {
      openRanks->clear();
      for (const auto& [k, rank] : ranks) {
        if (k > 0) openRanks->emplace(k - 1, rank);
      }
    }
    if (results.size() <= carried.size()) throw UserError("its body has too few outputs");
    const auto firstStacked = results.begin() + 1 + std::ssize(carried);
    return {.carried = {results.begin() + 1, firstStacked},
            .stacked = Data(firstStacked, results.end()).tensors(),
            .continues = conditionOf(Data{results[0]}.tensors()[0])};
  }

  void writeOutTurn() {
    const DataTurn turn = turnOf(call_.graph("body"), turns_, carried_);
    turns_ = turns_ + 1;
    carried_ = turn.carried;
    continues_ = turn.continues;
    stacked_.resize(turn.stacked.size());
    for (size_t k = 0; k < stacked_.size(); ++k) stacked_[k].push_back(turn.stacked[k]);
  }

  /// A sequence to which the body only appends is not carried, and so not copied in each turn.
  Data laterTurns() const {
    GraphDef body = call_.graph("body");
    const Axes appended = filtered(counting(carried_.size()), [&](size_t k) {
      if (!isSequence(carried_[k])) return false;
      GraphDef changed = body;
      if (!yieldAppendedItem(changed, k)) return false;
      body = std::move(changed);
      return true;
    });
    const Axes kept = otherAxes(carried_.size(), appended);
    Data start;
    for (const size_t k : kept) start.push_back(carried_[k]);
    const Data last =
        buildDataLoop(call_.builder(), turnsLeft(), continues_, start, [&](Expr turn, const Data& carried) {
          Data arguments = carried_;
          for (size_t k = 0; k < kept.size(); ++k) arguments[kept[k]] = carried[k];
          DataTurn next = turnOf(body, turn + turns_, arguments);
          if (!limit_ && next.continues == 1) throw UserError("it never ends");
          const Data all = std::exchange(next.carried, {});
          for (const size_t k : kept) next.carried.push_back(all[k]);
          for (const size_t k : appended) next.listed.push_back(Data{all[k]}.tensors()[0]);
          return next;
        });
    const auto lists = last.end() - std::ssize(appended);
    Data results = carried_;
    for (size_t k = 0; k < kept.size(); ++k) results[kept[k]] = last[k];
    for (size_t k = 0; k < appended.size(); ++k)
      results[appended[k]] = joinedSequences(call_.builder(), carried_[appended[k]], lists[k]);
    results.insert(results.end(), last.begin() + std::ssize(kept), lists);
    return results;
  }

  Data withoutTurns(const std::vector<TensorType>& stacked) const {
    Data results = carried_;
    for (size_t k = 0; k < stacked.size() && turns_ == 0; ++k) {
      const Shape sizes = mapped(stacked[k].shape, [](Expr size) { return size.isConstant() ? size : 0; });
      results.emplace_back(call_.wrap(call_.builder().full({stacked[k].dtype}, concatenated({0}, sizes))));
    }
    return results;
  }

  /// `results` lack their stacks if there was no later turn.
  Data withEarlierTurns(Data results) const {
    const bool hasLater = results.size() > carried_.size();
    results.resize(std::max(results.size(), carried_.size() + stacked_.size()));
    for (size_t k = 0; k < stacked_.size(); ++k) {
      Datum& result = results[carried_.size() + k];
      const Array earlier = stack(stacked_[k], 0);
      result =
          hasLater ? concat({earlier, withItemsOfShape(std::get<Array>(result), earlier.sizesFrom(1))}, 0) : earlier;
    }
    return results;
  }

  const Call& call_;
  // After the turns that are written out.
  Data carried_;
  std::optional<Expr> limit_;
  Expr continues_;
  Expr turns_ = 0;
  /// For each output, the items of those turns.
  std::vector<Arrays> stacked_;
};

}  // namespace

void addLoop(OperatorTable& table) {
  table.add({{"Loop", [](const Call& call) { return Loop(call).lower(); }}});
}

}  // namespace ingot::frontend
