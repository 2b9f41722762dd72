// Large products on a GPU with a copy engine. One thread keeps a ring of tiles full, from one tile of the result on
// into the next. Either one crew of two warpgroups multiplies them, or two crews take turns, so that the epilogue of
// one hides behind the products of the other.
#include <utility>

#include "codegen/gpu/contraction.hpp"
#include "codegen/gpu/crews.hpp"

namespace ingot::kernel::gpu {
namespace {

class Contraction {
 public:
  Contraction(GpuContext& context, const ContractionDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        design_(design),
        plan_(design.plan),
        share_(launchCrews(context, product(design.counts), plan_.crews * plan_.engineRows)),
        steps_(max(ceilDiv(design.shape.depth, plan_.depth), 1)),
        left_(ringOf(design.left.layout)),
        right_(ringOf(design.right.layout)),
        tiles_(context, plan_.stages, 2, plan_.threads() / kWarp) {
    if (plan_.crews > 1) turns_.emplace(context, plan_.crews);
  }

  void write() {
    indexer_.useLanes(plan_.lanes());
    splitIntoCrews(
        context_, false,
        [&] {
          indexer_.when(equal(context_.thread(), 0),
                        [&] { indexer_.loop(share_.count(), [&](Expr tile) { fetch(tile); }); });
        },
        [&](Expr warpgroup) {
          const Expr crew = mod(warpgroup, plan_.crews);
          indexer_.loop(ceilDiv(share_.count() - crew, plan_.crews), [&](Expr turn) { multiply(warpgroup, turn); });
        });
  }

 private:
  SharedTile ringOf(const TileLayout& layout) {
    return {layout, context_.scratch(layout.type, plan_.stages * layout.count())};
  }

  ContractionDesign::Corner cornerOf(Expr tile) {
    return design_.cornerAt(share_.positionOf(context_, tile, design_.counts));
  }

  void fetch(Expr tile) {
    const ContractionDesign::Corner corner = cornerOf(tile);
    Feeder left(context_, design_.leftFactor(context_, corner.batch), design_.left);
    Feeder right(context_, design_.rightFactor(context_, corner.batch, corner.batch), design_.right);
    const Expr first = tiles_.reduced(tile * steps_);
    indexer_.loop(steps_, [&](Expr k) {
      const Expr step = first + k;
      tiles_.awaitEmpty(step);
      left.start(left_.slot(indexer_, tiles_.slotOf(step)), corner.row, k * plan_.depth, tiles_.fullSignal(step));
      right.start(right_.slot(indexer_, tiles_.slotOf(step)), corner.column, k * plan_.depth, tiles_.fullSignal(step));
    });
  }

  void multiply(Expr warpgroup, Expr turn) {
    const Expr crew = mod(warpgroup, plan_.crews);
    const Expr tile = turn * plan_.crews + crew;
    const Expr first = tiles_.reduced(tile * steps_);
    Multiplier sums(context_, plan_, floorDiv(warpgroup, plan_.crews));
    const ContractionDesign::Corner corner = cornerOf(tile);
    // The epilogue's loads run as far ahead of their use as there are registers for.
    size_t rehearsed = 0;
    const auto rehearseNext = [&] { design_.rehearse(context_, sums.foreseen(rehearsed++), corner); };
    while (std::cmp_less(rehearsed, design_.visitsAhead)) rehearseNext();
    // Without this a crew could also mistake the ring's last round for its own.
    if (turns_) turns_->await(crew, turn);
    indexer_.loop(steps_, [&](Expr k) {
      const Expr slot = tiles_.slotOf(first + k);
      tiles_.awaitFull(first + k);
      sums.add(left_.slot(indexer_, slot), right_.slot(indexer_, slot));
      indexer_.when(less(0, k), [&] { tiles_.markEmpty(first + k + (plan_.stages - 1)); });
    });
    if (turns_) turns_->pass(crew);
    sums.await(0);
    tiles_.markEmpty(first + steps_ - 1);
    sums.drain([&](const Multiplier::Results& results) {
      rehearseNext();
      design_.finish(context_, results, corner);
    });
  }

  GpuContext& context_;
  Indexer& indexer_;
  const ContractionDesign& design_;
  const TilePlan& plan_;
  Share share_;
  Expr steps_;
  SharedTile left_;
  SharedTile right_;
  Handover tiles_;
  std::optional<Turns> turns_;
};

}  // namespace

void writeWithCrews(GpuContext& context, const ContractionDesign& design) { Contraction(context, design).write(); }

}  // namespace ingot::kernel::gpu
