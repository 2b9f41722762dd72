#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "frontend_onnx/loops.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

Expr conditionOf(const Array& flag) { return flag.builder().readSizes(flag.scalar().cast(DType::Bool), {0, 1})[0]; }

Data lowerBranch(const Call& call, bool taken) {
  const GraphDef& then = call.graph("then_branch");
  const GraphDef& otherwise = call.graph("else_branch");
  Data results = call.scope().lowerNested(taken ? then : otherwise, {});
  expectLength(results.size(), call.outputCount(), "results from each branch");
  return results;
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

/// A merged decoder is an If between a graph for the first call and one for the later ones. Where its caches are state,
/// their length picks the branch, and both branches append to them, so that they can grow in place.
class MergedDecoder {
 public:
  explicit MergedDecoder(const Call& call) : call_(call) {
    const Import& import = call.scope().import();
    const auto flag = import.inputNames.find(call[0]);
    if (flag == import.inputNames.end() || flag->second != kUseCacheBranch) return;
    for (const auto& [past, present] : import.states) {
      const size_t k = positionOf(call.node().outputs, present);
      if (k < call.outputCount() && past.rank() >= 2) caches_.emplace(k, call.wrap(past));
    }
  }

  /// The If's condition, if it is such a decoder. The first cache is the decoder's own, not the encoder's.
  std::optional<Expr> isLaterCall() const {
    if (caches_.empty()) return std::nullopt;
    const Array& own = caches_.begin()->second;
    return less(0, own.size(own.rank() - 2));
  }

  void appendToCaches(Arrays& results, bool isLater) const {
    for (const auto& [k, past] : caches_) {
      const size_t axis = past.rank() - 2;
      if (!isLater) {
        call_.builder().require(equal(past.size(axis), 0), "one of its caches is empty, and another is not");
        if (results[k].rank() != past.rank()) throw UserError(text(results[k].type(), " cannot extend ", past.type()));
        results[k] = concat({past, results[k].slice(axis, 0, addedRows(k, results[k].size(axis)))}, axis);
      } else if (writtenOnce_.contains(k)) {
        const Shape none = placed(past.shape(), {axis}, {writtenOnce_.at(k)});
        results[k] = concat({past, past.like(0.0).broadcastTo(none)}, axis);
      }
    }
  }

  /// A later call gives back a cross-attention cache as it is, or gives an empty stand-in for it.
  void findWrittenOnce(const Block& later, const Block& first) {
    for (const auto& [k, past] : caches_) {
      const Value rows = first.results[k];
      if ((later.results[k] != past && product(later.results[k].shape()) != 0) || rows.rank() != past.rank()) continue;
      const Expr length = rows.shape()[rows.rank() - 2];
      const auto isOfInputs = [](const Atom* symbol) { return symbol->number == 0; };
      if (!std::ranges::all_of(length.variables(), isOfInputs)) throw UserError("a cache's length depends on data");
      writtenOnce_.emplace(k, select(*isLaterCall(), 0, length));
    }
  }

 private:
  Expr addedRows(size_t k, Expr given) const { return writtenOnce_.contains(k) ? writtenOnce_.at(k) : given; }

  const Call& call_;
  /// By the number of the If's output.
  std::map<size_t, Array> caches_;
  /// The rows that a call adds, as one formula for both branches.
  std::map<size_t, Expr> writtenOnce_;
};

Data branch(const Call& call) {
  Builder& builder = call.builder();
  MergedDecoder decoder(call);
  Expr condition = conditionOf(call[0]);
  if (const auto isLater = decoder.isLaterCall()) {
    builder.require(lessEqual(*isLater, condition),
                    "use_cache_branch is false, but the cache has rows; reset the session");
    condition = *isLater;
  }
  if (condition.isConstant()) return lowerBranch(call, condition == 1);
  const Import& import = call.scope().import();
  if (const auto assumed = import.assumptions.find(call.scope().path()); assumed != import.assumptions.end()) {
    builder.require(equal(condition, assumed->second),
                    text("its condition must be ", assumed->second ? "true" : "false",
                         ": the rest of the model needs the rank of that branch"));
    return lowerBranch(call, assumed->second);
  }
  const auto blockOf = [&](bool taken, bool appends = false) {
    return builder.block({}, [&](const Values&) {
      Arrays results = lowerBranch(call, taken).tensors();
      if (appends) decoder.appendToCaches(results, taken);
      return Values(results.begin(), results.end());
    });
  };
  op::If node{condition, blockOf(true), blockOf(false)};
  if (decoder.isLaterCall()) {
    decoder.findWrittenOnce(node.then, node.otherwise);
    node = {condition, blockOf(true, true), blockOf(false, true)};
  }
  std::vector<TensorType> types;
  for (size_t k = 0; k < call.outputCount(); ++k) {
    const Value a = node.then.results[k];
    const Value b = node.otherwise.results[k];
    if (a.rank() != b.rank()) {
      throw OpenBranch{
          call.scope().path(),
          UserError(text("its branches differ in rank: ", a.type(), " and ", b.type()), import.flagsThatFix(call[0]))};
    }
    types.push_back(eitherType(builder, a, b));
  }
  return mapped(builder.addWithEffects(std::move(node), {}, types), [&](Value value) { return call.wrap(value); });
}

/// Items [first, end) of a list that must have them.
Arrays part(const Arrays& items, size_t first, size_t end) {
  if (first > end || end > items.size()) throw UserError("its body has too few inputs or outputs");
  return picked(items, counting(first, end));
}

Data lowerTurn(const Call& call, const GraphDef& body, Expr turn, const Data& arguments) {
  Exprs& turns = call.scope().import().turns;
  turns.push_back(turn);
  Data results = call.scope().lowerNested(body, arguments);
  turns.pop_back();
  return results;
}

/// One turn of a Loop: its condition, its carried values, then those to stack.
Data lowerLoopTurn(const Call& call, const GraphDef& body, Expr turn, const Data& carried) {
  Data arguments = {call.wrap(call.builder().iota({}, turn)), call.wrap(call.builder().scalar(DType::Bool, 1))};
  arguments.insert(arguments.end(), carried.begin(), carried.end());
  Data results = lowerTurn(call, body, turn, arguments);
  if (results.size() <= carried.size()) throw UserError("its body has too few outputs");
  return results;
}

/// Writes out every turn, which lets the body do anything with the sequences that it carries.
Data unrolledLoop(const Call& call, Data carried, int64_t turns) {
  const GraphDef& body = call.graph("body");
  std::vector<Arrays> stacked;
  for (int64_t turn = 0; turn < turns; ++turn) {
    const Data results = lowerLoopTurn(call, body, turn, carried);
    const auto firstStacked = results.begin() + 1 + std::ssize(carried);
    carried.assign(results.begin() + 1, firstStacked);
    stacked.push_back(Data(firstStacked, results.end()).tensors());
    const Expr continues = conditionOf(Data{results[0]}.tensors()[0]);
    if (!continues.isConstant())
      throw UserError("it changes a sequence, so its number of turns must be known when compiling");
    if (continues == 0) break;
  }
  for (size_t k = 0; !stacked.empty() && k < stacked[0].size(); ++k) {
    carried.emplace_back(stack(mapped(stacked, [&](const Arrays& turn) { return turn[k]; }), 0));
  }
  return carried;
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

Data loop(const Call& call) {
  const Data initial(call.inputs().begin() + std::min<ptrdiff_t>(2, std::ssize(call.inputs())), call.inputs().end());
  const auto limit = call.hasInput(0) ? std::optional(call.size(0)) : std::nullopt;
  const Expr enters = call.hasInput(1) ? conditionOf(call[1]) : 1;
  const Axes tensors =
      filtered(counting(initial.size()), [&](size_t k) { return std::holds_alternative<Array>(initial[k]); });
  const Axes lists = otherAxes(initial.size(), tensors);
  if (!lists.empty() && limit && limit->isConstant() && limit->value() <= kMaxListLength && enters == 1) {
    return unrolledLoop(call, initial, limit->value());
  }
  GraphDef body = call.graph("body");
  for (const size_t k : lists) {
    const auto* items = std::get_if<Arrays>(&initial[k]);
    if (items != nullptr && items->empty() && yieldAppendedItem(body, k)) continue;
    throw UserError("with a number of turns that is learned at run time, it can only append to an empty sequence");
  }

  const Arrays start = mapped(tensors, [&](size_t k) { return std::get<Array>(initial[k]); });
  const Arrays last = buildLoop(call.builder(), limit, enters, start, [&](Expr turn, const Arrays& carried) {
    Data arguments = initial;
    for (size_t k = 0; k < tensors.size(); ++k) arguments[tensors[k]] = carried[k];
    const Arrays results = lowerLoopTurn(call, body, turn, arguments).tensors();
    const Arrays values = part(results, 1, results.size());
    Turn next{picked(values, tensors), picked(values, otherAxes(values.size(), tensors)), conditionOf(results[0])};
    if (!limit && next.continues == 1) throw UserError("it never ends");
    return next;
  });
  Data results = last;
  const Axes places = concatenated(tensors, otherAxes(last.size(), tensors));
  for (size_t k = 0; k < last.size(); ++k)
    results[places[k]] = contains(lists, places[k]) ? Datum(Stack{last[k]}) : last[k];
  return results;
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

void addControlFlow(OperatorTable& table) { table.add({{"If", branch}, {"Loop", loop}, {"Scan", scan}}); }

}  // namespace ingot::frontend
