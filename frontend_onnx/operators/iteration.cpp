// Loop, Scan and SequenceMap.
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

/// Items [first, end) of a list that must have them.
Arrays part(const Arrays& items, size_t first, size_t end) {
  if (first > end || end > items.size()) throw UserError("its body has too few inputs or outputs");
  return picked(items, counting(first, end));
}

Data lowerTurn(const Call& call, const GraphDef& body, Expr turn, const Data& arguments) {
  Exprs& turns = call.scope().import().turns;
  turns.push_back(turn);
  const auto leave = [](Exprs* entered) { entered->pop_back(); };
  const std::unique_ptr<Exprs, decltype(leave)> leaver(&turns);
  return call.scope().lowerNested(body, arguments);
}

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
/// it carries, or those in which a rank changes.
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
    if (turns_ > 0 && goesOn() == 0) return withEarlierTurns(carried_);
    for (int changes = 0;; ++changes) {
      try {
        return withEarlierTurns(laterTurns());
      } catch (const RankChanges& change) {
        if (changes == kMostChanges) throw UserError(change.what(), "export the model with one rank for it");
        if (!call_.scope().import().outcomeOf({goesOn(), change}))
          return withEarlierTurns(withoutTurns(change.stacked));
        writeOutTurn();
      }
    }
  }

 private:
  Expr goesOn() const { return limit_ ? both(continues_, less(turns_, *limit_)) : continues_; }

  /// The number of the turn and the condition are lists of one, if the body declares them so.
  DataTurn turnOf(const GraphDef& body, Expr turn, const Data& carried) const {
    const auto asDeclared = [&](size_t k, Value scalar) {
      const bool isList = k < body.inputs.size() && body.inputs[k].shape && body.inputs[k].shape->size() == 1;
      return call_.wrap(scalar).reshape(Shape(isList ? 1 : 0, 1));
    };
    Data arguments = {asDeclared(0, call_.builder().iota({}, turn)),
                      asDeclared(1, call_.builder().scalar(DType::Bool, 1))};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Data results = lowerTurn(call_, body, turn, arguments);
    if (results.size() <= carried.size()) throw UserError("its body has too few outputs");
    const auto firstStacked = results.begin() + 1 + std::ssize(carried);
    return {.carried = {results.begin() + 1, firstStacked},
            .stacked = Data(firstStacked, results.end()).tensors(),
            .continues = conditionOf(Data{results[0]}.tensors()[0])};
  }

  void writeOutTurn() {
    const DataTurn turn = turnOf(call_.graph("body"), turns_++, carried_);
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
    const auto left = limit_ ? std::optional(*limit_ - turns_) : std::nullopt;
    const Data last = buildDataLoop(call_.builder(), left, continues_, start, [&](Expr turn, const Data& carried) {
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
      result = hasLater ? concat({earlier, shapedLike(std::get<Array>(result), earlier)}, 0) : earlier;
    }
    return results;
  }

  /// A stack of no turns may have any shape.
  static Array shapedLike(const Array& later, const Array& earlier) {
    if (later.rank() != earlier.rank()) throw UserError("a value that it stacks changes its rank from turn to turn");
    const Shape shape = concatenated({later.size(0)}, earlier.sizesFrom(1));
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      later.builder().require(either(equal(shape[0], 0), equal(later.size(axis), shape[axis])),
                              "a value that it stacks changes its shape from turn to turn");
    }
    return later.view(shape, {.index = anyIndex(shape)});
  }

  const Call& call_;
  // After the turns that are written out.
  Data carried_;
  std::optional<Expr> limit_;
  Expr continues_;
  int64_t turns_ = 0;
  /// For each output, the items of those turns.
  std::vector<Arrays> stacked_;
};

Data mapSequences(const Call& call) {
  const Data& inputs = call.inputs();
  const Expr count = lengthOf(call.sequence(0));
  for (const Datum& input : inputs) {
    if (isSequence(input)) call.builder().requireEqual(count, lengthOf(input), "the lengths of its sequences");
  }
  const auto resultsAt = [&](Expr turn) {
    Data arguments = inputs;
    for (Datum& argument : arguments) {
      if (isSequence(argument))
        argument = call.delegate("SequenceAt", {argument, call.wrap(call.builder().iota({}, turn))})[0];
    }
    const Arrays results = lowerTurn(call, call.graph("body"), turn, arguments).tensors();
    expectLength(results.size(), call.outputCount(), "results from its body");
    return results;
  };
  if (!std::holds_alternative<Arrays>(inputs[0]))
    return buildDataLoop(call.builder(), count, 1, {},
                         [&](Expr turn, const Data&) { return DataTurn{.listed = resultsAt(turn)}; });
  call.disregard({"body"});
  Data lists(call.outputCount(), Arrays());
  for (int64_t turn = 0; turn < count.value(); ++turn) {
    const Arrays results = resultsAt(turn);
    for (size_t k = 0; k < results.size(); ++k) std::get<Arrays>(lists[k]).push_back(results[k]);
  }
  return lists;
}

/// Scan as it is from opset 9 on. Returns the last states, then the stacks.
Arrays scanOver(const Call& call, const Arrays& inputs) {
  const auto scannedCount = static_cast<size_t>(call.integer("num_scan_inputs"));
  if (scannedCount == 0 || scannedCount > inputs.size()) throw UserError("its num_scan_inputs is out of range");
  const size_t stateCount = inputs.size() - scannedCount;
  const auto listed = [&](const char* name, size_t count) {
    const Integers list = call.integers(name, Integers(count));
    expectLength(list.size(), count, name);
    return list;
  };
  const auto directed = [](const Array& x, int64_t direction) {
    if (direction != 0 && direction != 1) throw UserError(text("a direction must be 0 or 1, not ", direction));
    return direction == 1 ? x.reversed(0) : x;
  };
  const Integers inputAxes = listed("scan_input_axes", scannedCount);
  const Integers inputDirections = listed(call.opset() < 9 ? "directions" : "scan_input_directions", scannedCount);
  Arrays scanned = part(inputs, stateCount, inputs.size());
  for (size_t k = 0; k < scannedCount; ++k) {
    scanned[k] = directed(scanned[k].moveAxis(axisOf(inputAxes[k], scanned[k].rank()), 0), inputDirections[k]);
    call.builder().requireEqual(scanned[0].size(0), scanned[k].size(0), "the lengths of its scanned inputs");
  }
  const auto body = [&](Expr turn, const Arrays& states) {
    const Arrays slices = mapped(scanned, [&](const Array& x) { return x.at(0, turn); });
    const Arrays results = lowerTurn(call, call.graph("body"), turn, concatenated(states, slices)).tensors();
    return Turn{part(results, 0, stateCount), part(results, stateCount, results.size())};
  };
  Arrays results = buildLoop(call.builder(), scanned[0].size(0), 1, part(inputs, 0, stateCount), body);
  const Integers outputAxes = listed("scan_output_axes", results.size() - stateCount);
  const Integers outputDirections = listed("scan_output_directions", outputAxes.size());
  for (size_t k = 0; k < outputAxes.size(); ++k) {
    Array& stack = results[stateCount + k];
    stack = directed(stack, outputDirections[k]).moveAxis(0, axisOf(outputAxes[k], stack.rank()));
  }
  return results;
}

Data scan(const Call& call) {
  if (call.opset() >= 9) return scanOver(call, call.inputs().tensors());
  // Opset 8 scans each item of a batch.
  if (call.hasInput(0)) throw UserError("sequence lengths are not supported", "export the model with opset 9 or later");
  const Expr batch = call.inputOfRankAtLeast(1, 1).size(0);
  const Arrays batches = mapped(counting(1, call.inputCount()), [&](size_t k) {
    call.builder().requireEqual(batch, call.inputOfRankAtLeast(k, 1).size(0), "the batch sizes of its inputs");
    return call[k];
  });
  return buildLoop(call.builder(), batch, 1, {}, [&](Expr item, const Arrays&) {
    return Turn{.stacked = scanOver(call, mapped(batches, [&](const Array& x) { return x.at(0, item); }))};
  });
}

}  // namespace

void addIteration(OperatorTable& table) {
  table.add(
      {{"Loop", [](const Call& call) { return Loop(call).lower(); }}, {"Scan", scan}, {"SequenceMap", mapSequences}});
}

}  // namespace ingot::frontend
