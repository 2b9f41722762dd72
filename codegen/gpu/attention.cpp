// Attention with an online softmax. A work-group takes a block of one head's queries through the keys, block by block.
//
// The scores of a block pass through scratch memory, where a team of threads for each query applies the steps and turns
// them into weights. Whenever a query's greatest score grows, what has been summed for it so far is scaled down.
#include "codegen/gpu/attention.hpp"

#include "codegen/gpu/multiplier.hpp"
#include "codegen/ir/math.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kThreads = 128;

/// Sixteen queries by as many keys, for one warp or two.
AttentionDesign chooseSmallPlans(Decider& decider) {
  const int64_t threads = decider.choose("threads", 2 * kWarp, {kWarp, 2 * kWarp});
  const TilePlan plan{
      .rows = 16, .engineRows = threads / 4, .engineColumns = 4, .followsMemory = decider.target().storesVectorsWhole};
  AttentionDesign design{plan, plan, {threads / plan.rows, 1}};
  design.scoring.depth = design.weighing.columns = 64;
  design.scoring.columns = design.weighing.depth = 16;
  return design;
}

AttentionDesign choosePlans(Decider& decider, const AttentionShape& shape) {
  if (isCramped(decider.target()) || mostThreads(decider.target()) < kThreads) return chooseSmallPlans(decider);
  const Sizes& sizes = decider.sizes();
  const std::optional<DType> tensorCores = tensorCoreType(decider, picked(decider.anchor().inputs, {0, 1, 2}));
  TilePlan plan{.engine = tensorCores ? kWarpEngine : kThread, .factorType = tensorCores.value_or(DType::F32)};
  const bool halves = isStorageOnly(plan.factorType);
  const double rowsEach =
      sizes.countOf(concatenated(shape.heads, {shape.queries})) / static_cast<double>(decider.target().multiprocessors);
  const std::vector<int64_t> heights = tensorCores ? std::vector<int64_t>{16, 32, 64} : std::vector<int64_t>{16, 32};
  const int64_t tallest = rowsEach < 128 ? 32 : heights.back();
  plan.rows = decider.choose("rows", rowsEach < 8 || sizes.of(shape.queries) <= 16 ? 16 : tallest, heights);
  plan.engineRows = tensorCores ? plan.rows / 16 : 16;
  plan.engineColumns = kThreads / plan.engineThreads() / plan.engineRows;
  const auto blockFor = [&](Expr size) { return halves && sizes.of(size) > 64 ? 128 : 64; };
  AttentionDesign design{plan, plan, {kThreads / plan.rows, 1}};
  design.scoring.depth = blockFor(shape.depth);
  design.weighing.columns = blockFor(shape.width);
  const int64_t fixedKeys = tensorCores ? 64 : 32;
  design.scoring.columns = design.weighing.depth =
      halves ? decider.choose("keys", blockFor(shape.keys), {64, 128}) : fixedKeys;
  return design;
}

void chooseRoutes(const Problem& problem, const Shape& heads, AttentionDesign& design) {
  const auto [queries, keys, values] = factorsOf(problem, AttentionShape(problem), anyHeadOf(heads));
  const auto routeOf = [&](const TilePlan& plan, int64_t extent, const Factor& factor) {
    const bool isAsync = plan.engine != kThread && problem.target().copiesAsynchronously;
    return Feeder::routeFor(factor, plan.layoutFor(extent, factor.prefersDepth(plan.lanes())),
                            isAsync ? Feeder::kAsync : Feeder::kThroughRegisters);
  };
  design.queries = routeOf(design.scoring, design.scoring.rows, queries);
  design.keys = routeOf(design.scoring, design.scoring.columns, keys);
  design.values = routeOf(design.weighing, design.weighing.columns, values);
}

class Attention {
 public:
  Attention(GpuContext& context, const AttentionDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        node_(context.anchor()),
        shape_(context),
        scoring_(design.scoring),
        weighing_(design.weighing),
        team_(design.team) {}

  void write() {
    indexer_.useLanes(scoring_.lanes());
    head_ = context_.workGroups(
        concatenated(shape_.heads, {ceilDiv(shape_.queries, scoring_.rows), ceilDiv(shape_.width, weighing_.columns)}),
        scoring_.threads());
    firstQuery_ = head_[shape_.heads.size()] * scoring_.rows;
    firstColumn_ = head_.back() * weighing_.columns;
    head_.resize(shape_.heads.size());
    shape_ = {context_, head_};
    layOutScratch();
    const auto [queries, keys, values] = factorsOf(context_, shape_, head_);
    Feeder queryFeeder(context_, queries, design_.queries);
    Feeder keyFeeder(context_, keys, design_.keys);
    Feeder valueFeeder(context_, values, design_.values);

    context_.awaitInputs();
    Multiplier results(context_, weighing_);
    greatest_ = writer_.variable(writer_.constant(Scalar::lowest(DType::F32)));
    total_ = writer_.variable(greatest_.like(0));
    indexer_.loop(blocksThatMatter(), [&](Expr block) {
      score(block, queryFeeder, keyFeeder);
      valueFeeder.start(valueTile_, firstColumn_, block * scoring_.columns);
      context_.barrier();
      turnIntoWeights(block * scoring_.columns);
      valueFeeder.finish(valueTile_);
      awaitTiles();
      for (const auto& [row, column, sum] : results.pieces()) writer_.set(sum, writer_.get(sum) * factorOf(row));
      results.add(weightTile_, valueTile_);
      context_.barrier();
    });
    postFactor(context_.combineAcross(team_, writer_.get(total_), std::plus<>()));
    context_.barrier();
    results.drain([&](const Multiplier::Results& sums) { finish(sums); });
  }

 private:
  Index at(Expr row, Expr column) const { return concatenated(head_, {row, column}); }
  Expr ownRow() const { return floorDiv(context_.thread(), team_.size); }
  Expr member() const { return mod(context_.thread(), team_.size); }
  Val factorOf(Expr row, Expr mask = 1) { return loadRun(indexer_, {factors_, row, mask, true}, 1); }
  void postFactor(Val factor) { storeRun(indexer_, {factors_, ownRow(), equal(member(), 0)}, factor); }

  /// Values take the place of the keys, and the finished sums that of all the tiles.
  void layOutScratch() {
    queryTile_.layout = design_.queries.layout;
    keyTile_.layout = design_.keys.layout;
    valueTile_.layout = design_.values.layout;
    weightTile_.layout = weighing_.layoutFor(weighing_.rows, true);
    const DType type = scoring_.factorType;
    const auto reserve = [&](int64_t bytes) { return context_.scratchAt(type, context_.reserveScratch(bytes)); };
    keyTile_.address = valueTile_.address = reserve(std::max(keyTile_.layout.bytes(), valueTile_.layout.bytes()));
    queryTile_.address = reserve(queryTile_.layout.bytes());
    weightTile_.address = reserve(weightTile_.layout.bytes());
    const Expr used = context_.reserveScratch(scoring_.sumBytes());
    scores_ = context_.scratchAt(DType::F32, used);
    if (weighing_.regroupsSums()) context_.reserveScratch(max(weighing_.sumBytes() - scoring_.sumBytes() - used, 0));
    factors_ = context_.scratch(DType::F32, scoring_.rows);
  }

  void awaitTiles() {
    if (scoring_.engine != kThread && context_.target().copiesAsynchronously) {
      writer_.effect(Op::CommitCopies, {}, {});
      writer_.effect(Op::AwaitCopies, {}, {}, 0);
    }
    context_.barrier();
  }

  void score(Expr block, Feeder& queries, Feeder& keys) {
    Multiplier scores(context_, scoring_);
    const Expr parts = ceilDiv(shape_.depth, scoring_.depth);
    indexer_.loop(parts, [&](Expr part) {
      keys.start(keyTile_, block * scoring_.columns, part * scoring_.depth);
      indexer_.when(parts == 1 ? equal(block, 0) : 1, [&] {
        queries.start(queryTile_, firstQuery_, part * scoring_.depth);
        queries.finish(queryTile_);
      });
      keys.finish(keyTile_);
      awaitTiles();
      scores.add(queryTile_, keyTile_);
      context_.barrier();
    });
    scores.spill(scores_);
  }

  /// Where this thread's vectors of its query's scores lie in a block.
  Exprs ownStarts() const {
    const int lanes = context_.lanes();
    return mapped(counting(scoring_.columns / lanes / team_.size),
                  [&](size_t k) { return (static_cast<int64_t>(k) * team_.size + member()) * lanes; });
  }

  /// Those up to the last in which some query sees a key. A query that sees none weighs them all alike.
  Expr blocksThatMatter() {
    const Expr blocks = ceilDiv(shape_.keys, scoring_.columns);
    if (!design_.skipsHiddenKeys) return blocks;
    const Expr query = min(firstQuery_ + ownRow(), shape_.queries - 1);
    const Val all = convert(indexer_.integer(blocks), DType::I32);
    const Val seen = writer_.variable(all.like(0));
    indexer_.loop(blocks, [&](Expr fromEnd) {
      writer_.branch(equal(writer_.get(seen), 0), [&] {
        const Val count = convert(indexer_.integer(blocks - fromEnd), DType::I32);
        for (const Expr start : ownStarts()) {
          const Run key = context_.runFrom((blocks - fromEnd - 1) * scoring_.columns + start, shape_.keys);
          writer_.set(seen,
                      select(any(isVisible(context_, at(query, key.position), key.active)), count, writer_.get(seen)));
        }
      });
    });
    const Val own = context_.combineAcross(team_, writer_.get(seen), greater);
    return indexer_.bind(context_.combineAcross({scoring_.rows, team_.size}, select(equal(own, 0), all, own), greater),
                         blocks + 1);
  }

  void turnIntoWeights(Expr firstKey) {
    const int lanes = context_.lanes();
    const Val lowest = writer_.constant(Scalar::lowest(DType::F32));
    const Expr query = firstQuery_ + ownRow();
    const Exprs starts = ownStarts();
    const Vals scores = mapped(starts, [&](Expr start) {
      const Run key = context_.runFrom(firstKey + start, shape_.keys);
      const Val product = loadRun(indexer_, {scores_, ownRow() * scoring_.sumStride() + start, 1, true}, lanes);
      const Val score =
          adjustScore(context_, product, at(query, key.position), both(key.active, less(query, shape_.queries)));
      return key.active == 1 ? score : select(indexer_.boolean(key.active), score, lowest);
    });
    const Val before = writer_.get(greatest_);
    Val greatest = before;
    for (const Val score : scores) greatest = greater(greatest, reduceLanes(score, greater));
    greatest = context_.combineAcross(team_, greatest, greater);
    writer_.set(greatest_, greatest);

    const Val factor = weightOf(before, greatest);
    Val total = writer_.get(total_) * factor;
    for (size_t k = 0; k < scores.size(); ++k) {
      const Val weights = weightOf(scores[k], greatest);
      total = total + reduceLanes(weights, std::plus<>());
      store(indexer_, weightTile_.at(indexer_, ownRow(), starts[k] + indexer_.lane()),
            narrow(weights, weighing_.factorType));
    }
    writer_.set(total_, total);
    postFactor(factor);
  }

  void finish(const Multiplier::Results& results) {
    for (const auto& [row, column, active, sums] : results) {
      const Run columns = context_.runFrom(firstColumn_ + column, shape_.width);
      Elements point(context_, {at(firstQuery_ + row, columns.position),
                                product(Exprs{active, columns.active, less(firstQuery_ + row, shape_.queries)})});
      point.define(node_.result(), normalised(context_, sums, factorOf(row, active)));
      point.storeAll();
    }
    for (const Multiplier::Result& result : results) {
      writer_.branch(anyNotFinite(result.sums), [&] {
        const Expr query = firstQuery_ + result.row;
        const Run columns = context_.runFrom(firstColumn_ + result.column, shape_.width);
        const Val sums = unlessBeyondHelp(context_, result.sums, factorOf(result.row, result.active));
        indexer_.when(both(result.active, less(query, shape_.queries)), [&] {
          writer_.branch(anyNotFinite(sums),
                         [&] { redoWithVisibleKeys(context_, {at(query, columns.position), columns.active}); });
        });
      });
    }
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const AttentionDesign& design_;
  const Node& node_;
  AttentionShape shape_;
  const TilePlan& scoring_;
  const TilePlan& weighing_;
  Team team_;

  Index head_;
  Expr firstQuery_;
  Expr firstColumn_;
  SharedTile queryTile_;
  SharedTile keyTile_;
  SharedTile valueTile_;
  SharedTile weightTile_;
  Val scores_;
  /// For each query, what to scale its sums by; in the end, what to divide them by.
  Val factors_;
  /// Variables: the query's greatest score so far, and this thread's part of the sum of its weights.
  Val greatest_;
  Val total_;
};

}  // namespace

std::array<Factor, 3> factorsOf(const Problem& problem, const AttentionShape& shape, const Index& head) {
  const Values& inputs = problem.anchor().inputs;
  const Factor::Indexing plain = [head](Expr row, Expr k) { return concatenated(head, {row, k}); };
  return {Factor(problem, inputs[0], shape.queries, shape.depth, plain),
          Factor(problem, inputs[1], shape.keys, shape.depth, plain),
          Factor(problem, inputs[2], shape.width, shape.keys,
                 [plain](Expr column, Expr key) { return plain(key, column); })};
}

Index anyHeadOf(const Shape& heads) {
  return mapped(counting(heads.size()), [&](size_t k) { return Expr::index(Factor::kOwnIndices + k, heads[k]); });
}

AttentionDesign decideAttention(Decider& decider) {
  const AttentionShape shape(decider);
  AttentionDesign design = choosePlans(decider, shape);
  chooseRoutes(decider, shape.heads, design);
  design.skipsHiddenKeys = ceilDiv(shape.keys, design.scoring.columns).bounds().hi > 1 && mayHideKeys(decider);
  // As if the two products were launched apart, and no key were skipped.
  const Expr heads = product(shape.heads);
  const Expr copies = ceilDiv(shape.width, design.weighing.columns);
  const Estimate scoring =
      estimateOf(decider.target(), design.scoring, {heads * copies, shape.queries, shape.keys, shape.depth});
  const Estimate weighing =
      estimateOf(decider.target(), design.weighing, {heads, shape.queries, shape.width, shape.keys});
  decider.estimate([=](const Sizes& sizes) { return scoring(sizes) + weighing(sizes); });
  return design;
}

void write(GpuContext& context, const AttentionDesign& design) { Attention(context, design).write(); }

}  // namespace ingot::kernel::gpu
