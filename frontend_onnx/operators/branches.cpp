#ifndef __clang__
// gcc 15 warns, wrongly, about copying a variant that holds a string.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/outcomes.hpp"

namespace ingot::frontend {
namespace {

Data lowerBranch(const Call& call, bool taken) {
  const GraphDef& then = call.graph("then_branch");
  const GraphDef& otherwise = call.graph("else_branch");
  Data results = call.scope().lowerNested(taken ? then : otherwise, {}).data;
  expectLength(results.size(), call.outputCount(), "results from each branch");
  return results;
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

  Arrays appendedToCaches(Arrays results, bool isLater) const {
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
    return results;
  }

  /// A later call gives back a cross-attention cache as it is, or gives an empty stand-in for it.
  void findWrittenOnce(const Block& later, const Block& first) {
    for (const auto& [k, past] : caches_) {
      const Value rows = first.results[k];
      if ((later.results[k] != past && product(later.results[k].shape()) != 0) || rows.rank() != past.rank()) continue;
      const Expr length = rows.shape()[rows.rank() - 2];
      if (!isAmongFirst(length, 0)) throw UserError("a cache's length depends on data");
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
  if (builder.holds(condition) || builder.holds(negation(condition)))
    return lowerBranch(call, builder.holds(condition));
  const size_t symbolsBefore = builder.symbolCount();
  const auto outcomeOf = [&](bool taken, bool appends = false) {
    Outcome outcome(builder, [&] {
      Data results = lowerBranch(call, taken);
      if (appends) results = decoder.appendedToCaches(results.tensors(), taken);
      return Results{results};
    });
    if (outcome.refusal && (!outcome.isMisfit || decoder.isLaterCall())) std::rethrow_exception(outcome.refusal);
    return outcome;
  };
  Outcome then = outcomeOf(true);
  Outcome otherwise = outcomeOf(false);
  if (std::optional<Results> only = onlyOutcome(builder, condition, then, otherwise)) return only->data;
  if (decoder.isLaterCall()) {
    decoder.findWrittenOnce(then.block, otherwise.block);
    then = outcomeOf(true, true);
    otherwise = outcomeOf(false, true);
  }
  if (std::optional<Data> results = eitherOutcome(builder, condition, then, otherwise, symbolsBefore))
    return *std::move(results);
  const auto typesIn = [](const Outcome& outcome) {
    const Values& results = outcome.block.results;
    return results.empty() ? "nothing" : join(mapped(results, std::mem_fn(&Value::type)));
  };
  throw OpenRank{condition,
                 UserError(text("its branches differ in rank or kind: ", typesIn(then), " and ", typesIn(otherwise)),
                           call.scope().import().flagsThatFix(call[0]))};
}

}  // namespace

void addBranches(OperatorTable& table) { table.add({{"If", branch}}); }

}  // namespace ingot::frontend
