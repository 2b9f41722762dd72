// Attention for one query, as in a decoder's step. A work-group takes a head, and splits its keys among small teams
// that each read whole rows and keep an online softmax of their own. Those are merged at the end.
#include "codegen/gpu/one_query.hpp"

#include <bit>
#include <numeric>

#include "codegen/gpu/attention.hpp"
#include "codegen/gpu/costs.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int kLanes = 8;
constexpr int64_t kKeysInFlight = 4;

class OneQuery {
 public:
  OneQuery(GpuContext& context, const OneQueryDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        node_(context.anchor()),
        shape_(context),
        team_(design.team),
        teams_(design.teams) {}

  void write() {
    indexer_.useLanes(kLanes);
    head_ = context_.workGroups(shape_.heads, team_.size * teams_.size);
    shape_ = {context_, head_};
    if (context_.target().overlapsLaunches) prefetchKeysAndValues();
    context_.awaitInputs();
    query_ = partOf(node_.inputs[0], 0, shape_.depth, 1);
    greatest_ = writer_.variable(lowest());
    total_ = writer_.variable(query_.like(0));
    sums_ = writer_.variable(splat(query_.like(0), kLanes));
    indexer_.loop(ceilDiv(shape_.keys, teams_.size * kKeysInFlight), [&](Expr turn) { advance(turn); });

    const Val scale = weightOf(writer_.get(greatest_), context_.combineAcross(teams_, writer_.get(greatest_), greater));
    const Expr isFirstTeam = less(context_.thread(), team_.size);
    const Val total = context_.combineAcross(teams_, writer_.get(total_) * scale, std::plus<>(), isFirstTeam);
    const Val sums = context_.combineAcross(teams_, writer_.get(sums_) * scale, std::plus<>(), isFirstTeam);
    const Run columns = ownPart(shape_.width);
    const Point own{concatenated(head_, {0, columns.position}), both(columns.active, isFirstTeam)};
    indexer_.when(isFirstTeam, [&] {
      Elements point(context_, own);
      point.define(node_.result(), normalised(context_, sums, total));
      point.storeAll();
      writer_.branch(anyNotFinite(unlessBeyondHelp(context_, sums, total)),
                     [&] { redoWithVisibleKeys(context_, own); });
    });
  }

 private:
  Val lowest() { return writer_.constant(Scalar::lowest(DType::F32)); }
  Run ownPart(Expr extent) { return context_.runFrom(mod(context_.thread(), team_.size) * kLanes, extent); }

  /// While the launch before runs.
  void prefetchKeysAndValues() {
    constexpr int64_t kSectorBytes = 32;
    for (const Value matrix : {node_.inputs[1], node_.inputs[2]}) {
      const std::optional<StoredElement> stored = traceToMemory(context_, matrix, anyIndex(matrix.shape()), 1);
      if (!stored || splatOf(stored->value)) continue;
      const int64_t length = kSectorBytes / static_cast<int64_t>(byteSize(context_.fused().storedType(stored->value)));
      const Expr inRow = ceilDiv(matrix.shape().back(), length);
      indexer_.loop(ceilDiv(shape_.keys * inRow, context_.threads()), [&](Expr turn) {
        const Expr sector = min(turn * context_.threads() + context_.thread(), shape_.keys * inRow - 1);
        const Index index = concatenated(head_, {floorDiv(sector, inRow), mod(sector, inRow) * length});
        prefetch(indexer_, context_.locate(stored->value, substituteIndices(stored->index, index), 1));
      });
    }
  }

  /// This thread's part of a row, with zeros past the edges.
  Val partOf(Value matrix, Expr row, Expr extent, Expr exists) {
    const Run part = ownPart(extent);
    const Expr mask = both(exists, part.active);
    const Val elements =
        splat(Elements(context_, {}).at(matrix, concatenated(head_, {row, part.position}), mask), kLanes);
    return mask == 1 ? elements : select(indexer_.boolean(mask), elements, elements.like(0));
  }

  void advance(Expr turn) {
    const Exprs keys = mapped(counting(kKeysInFlight), [&](size_t k) {
      return (turn * kKeysInFlight + static_cast<int64_t>(k)) * teams_.size + floorDiv(context_.thread(), team_.size);
    });
    const Vals rows =
        mapped(keys, [&](Expr key) { return partOf(node_.inputs[1], key, shape_.depth, less(key, shape_.keys)); });
    const Vals values =
        mapped(keys, [&](Expr key) { return partOf(node_.inputs[2], key, shape_.width, less(key, shape_.keys)); });
    const Vals scores = mapped(counting(keys.size()), [&](size_t k) {
      const Val product = context_.combineAcross(team_, reduceLanes(query_ * rows[k], std::plus<>()), std::plus<>());
      const Expr exists = less(keys[k], shape_.keys);
      return select(indexer_.boolean(exists), adjustScore(context_, product, concatenated(head_, {0, keys[k]}), exists),
                    lowest());
    });
    const Val before = writer_.get(greatest_);
    const Val greatest = std::accumulate(scores.begin(), scores.end(), before, greater);
    Val total = writer_.get(total_) * weightOf(before, greatest);
    Val sums = writer_.get(sums_) * weightOf(before, greatest);
    for (size_t k = 0; k < keys.size(); ++k) {
      total = total + weightOf(scores[k], greatest);
      sums = sums + weightOf(scores[k], greatest) * values[k];
    }
    writer_.set(greatest_, greatest);
    writer_.set(total_, total);
    writer_.set(sums_, sums);
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const Node& node_;
  AttentionShape shape_;
  Team team_;
  Team teams_;

  Index head_;
  Val query_;
  // Variables.
  Val greatest_;
  Val total_;
  Val sums_;
};

}  // namespace

std::optional<OneQueryDesign> decideOneQuery(Decider& decider) {
  constexpr int64_t kMostThreads = 512;
  const auto [heads, queries, keys, depth, width] = AttentionShape(decider);
  const auto isShort = [](Expr size) {
    return size.isConstant() && Interval{1, kWarp * kLanes / 2}.contains(size.value());
  };
  if (queries != 1 || !isShort(depth) || !isShort(width)) return std::nullopt;
  const auto team = static_cast<int64_t>(std::bit_ceil<uint64_t>(divideUp(max(depth, width).value(), kLanes)));
  const Target& target = decider.target();
  const int64_t teams = std::min(isCramped(target) ? kMostThreads / 4 : kMostThreads, target.workGroupThreads) / team;
  const auto elementBytes = static_cast<int64_t>(byteSize(halfTypeOf(decider.fused().precision).value_or(DType::F32)));
  decider.estimate(streamingEstimate(decider.target(), concatenated(heads, {team * teams}),
                                     ceilDiv(keys, teams * kKeysInFlight) + 1,
                                     concatenated(heads, {keys, depth + width, elementBytes})));
  return OneQueryDesign{{team}, {teams, team}};
}

void write(GpuContext& context, const OneQueryDesign& design) { OneQuery(context, design).write(); }

}  // namespace ingot::kernel::gpu
