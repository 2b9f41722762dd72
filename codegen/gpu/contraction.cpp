// Matrix products and convolutions. A work-group computes one tile of the result.
//
// Tiles of both factors pass through a ring of slots in scratch memory, so that later ones are on their way while the
// engine multiplies. A convolution's windows are unfolded only there.
#include "codegen/gpu/contraction.hpp"

#include "codegen/gpu/crews.hpp"
#include "codegen/gpu/multiplier.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

class Contraction {
 public:
  Contraction(GpuContext& context, const ContractionDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        shape_(design.shape),
        plan_(design.plan) {}

  void write() {
    indexer_.useLanes(plan_.lanes());
    corner_ = design_.cornerAt(context_.workGroups(design_.counts, plan_.threads(), design_.residents));
    // An earlier launch chooses the weights.
    if (design_.product.selector) context_.awaitInputs();
    layOutRings();
    steps_ = ceilDiv(shape_.depth, plan_.depth);
    fillRing();
    Multiplier sums(context_, plan_);
    multiply(sums);
    sums.drain([&](Multiplier::Results results) {
      if (plan_.splits()) redoIfNotFinite(results);
      design_.finish(context_, results, corner_);
    });
  }

 private:
  struct Side {
    Feeder feeder;
    SharedTile ring;
    Expr first;
  };

  void layOutRings() {
    const TileLayout& left = design_.left.layout;
    const TileLayout& right = design_.right.layout;
    const int64_t slots = slotsFor(plan_, shape_.depth);
    context_.reserveScratch(
        std::max(slots * (left.bytes() + right.bytes()), plan_.regroupsSums() ? plan_.sumBytes() : 0));
    sides_.push_back({{context_, design_.leftFactor(context_, corner_.batch), design_.left},
                      {left, context_.scratchAt(left.type, 0)},
                      corner_.row});
    const Expr matrix = design_.product.matrixAt(context_, corner_.batch);
    sides_.push_back({{context_, design_.rightFactor(context_, corner_.batch, matrix), design_.right},
                      {right, context_.scratchAt(right.type, slots * left.bytes())},
                      corner_.column});
  }

  void start(Side& side, const SharedTile& to, Expr step) {
    side.feeder.start(to, side.first, step * plan_.depth, signals_ ? std::optional(signalOf(step)) : std::nullopt);
  }

  int64_t sidesFed(Feeder::Method method) const {
    return std::ranges::count(sides_, method, [](const Side& side) { return side.feeder.method(); });
  }
  SharedTile tileOf(const Side& side, Expr step) { return side.ring.slot(indexer_, mod(step, plan_.stages)); }
  Val signalOf(Expr step) { return indexer_.advance(*signals_, mod(step, plan_.stages)); }

  void startCopies(Expr step, const std::function<bool(const Feeder&)>& chosen) {
    indexer_.when(less(step, steps_), [&] {
      for (Side& side : sides_) {
        if (side.feeder.method() == Feeder::kThroughRegisters || !chosen(side.feeder)) continue;
        start(side, tileOf(side, step), step);
      }
    });
  }

  void commitCopies() {
    if (sidesFed(Feeder::kAsync) > 0) writer_.effect(Op::CommitCopies, {}, {});
  }

  /// Makes the tiles of `step` ready for every thread, while `meanwhile` hides their loads.
  void prepare(Expr step, int64_t laterBatches, const Emit& meanwhile) {
    const bool needed = less(step, steps_) != 0;
    for (Side& side : sides_) {
      if (needed && side.feeder.method() == Feeder::kThroughRegisters) start(side, side.ring, step);
    }
    meanwhile();
    // With one slot, its readers must be done first.
    if (plan_.stages == 1 && step != 0 && needed) context_.barrier();
    indexer_.when(sidesFed(Feeder::kThroughRegisters) > 0 ? less(step, steps_) : 0, [&] {
      for (Side& side : sides_) side.feeder.finish(tileOf(side, step));
    });
    if (sidesFed(Feeder::kAsync) > 0) writer_.effect(Op::AwaitCopies, {}, {}, laterBatches);
    if (plan_.engine == kWarpgroup && sidesFed(Feeder::kCopyEngine) < 2) writer_.effect(Op::PublishScratch, {}, {});
    context_.barrier();
  }

  void initSignals() {
    signals_ = makeSignals(context_, std::vector(plan_.stages, sidesFed(Feeder::kCopyEngine)));
    indexer_.when(equal(context_.thread(), 0), [&] { writer_.effect(Op::PublishScratch, {}, {}); });
  }

  int64_t stepsAhead() const { return plan_.stages - plan_.lag(); }

  void fillRing() {
    const int64_t ahead = stepsAhead();
    if (sidesFed(Feeder::kCopyEngine) > 0) initSignals();
    // The first weights are on their way before the launch that writes the other factor has finished.
    for (int64_t step = 0; step < ahead; ++step) startCopies(step, &Feeder::needsNoInputs);
    if (!design_.product.selector) context_.awaitInputs();
    for (int64_t step = 0; step < ahead; ++step) {
      startCopies(step, std::not_fn(&Feeder::needsNoInputs));
      commitCopies();
    }
  }

  void multiply(Multiplier& sums) {
    const int64_t ahead = stepsAhead();
    // A small tile's epilogue would mostly wait for its bias and residual.
    prepare(0, ahead - 1, [&] { design_.rehearse(context_, sums.foreseen(0), corner_); });
    const auto advance = [&](Expr step) {
      prepare(step + 1, ahead - 2, [&] {
        if (signals_) awaitPhase(context_, signalOf(step), floorDiv(step, plan_.stages));
        const SharedTile left = tileOf(sides_[0], step);
        sums.add(left, tileOf(sides_[1], step));
      });
      if (sidesFed(Feeder::kThroughRegisters) < 2) startCopies(step + ahead, [](const Feeder&) { return true; });
      commitCopies();
    };
    if (!unrollsSum(plan_, shape_)) return indexer_.loop(steps_, advance);
    for (int64_t step = 0; step < steps_.value(); ++step) advance(step);
  }

  /// An infinity has no parts, and scaled factors overflow early. Either leaves sums that are not finite.
  void redoIfNotFinite(Multiplier::Results& results) {
    for (Multiplier::Result& result : results) {
      const Val sums = writer_.variable(result.sums);
      writer_.branch(anyNotFinite(result.sums), [&] {
        const Expr row = corner_.row + result.row;
        const Expr isRow = both(result.active, less(row, shape_.rows));
        const Run columns = context_.runFrom(corner_.column + result.column, shape_.columns);
        const auto wide = [](Val factor) { return apply(ScalarOp::Cast, {factor}, DType::F32); };
        writer_.set(sums, result.sums.like(0));
        indexer_.loop(shape_.depth, [&](Expr k) {
          const Val left = wide(sides_[0].feeder.reader().at(row, k, isRow));
          const Val product = left * wide(sides_[1].feeder.reader().at(columns.position, k, columns.active));
          writer_.set(sums, writer_.get(sums) + product);
        });
      });
      result.sums = writer_.get(sums);
    }
  }

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  const ContractionDesign& design_;
  const ProductShape& shape_;
  const TilePlan& plan_;

  ContractionDesign::Corner corner_;
  Expr steps_;
  std::vector<Side> sides_;
  std::optional<Val> signals_;
};

}  // namespace

ContractionDesign::Corner ContractionDesign::cornerAt(const Index& place) const {
  return {place[0], place[rowsFastest ? 2 : 1] * plan.rows, place[rowsFastest ? 1 : 2] * plan.columns};
}

Point ContractionDesign::pointOf(GpuContext& context, const Multiplier::Result& result, const Corner& corner) const {
  const Expr row = corner.row + result.row;
  return topOf(context, result, corner) + product.rows.at(row, both(result.active, less(row, shape.rows)));
}

Point ContractionDesign::topOf(GpuContext& context, const Multiplier::Result& result, const Corner& corner) const {
  const Run columns = context.runFrom(corner.column + result.column, shape.columns);
  return product.batch.at(corner.batch) + product.columns.at(columns.position, columns.active);
}

void ContractionDesign::rehearse(GpuContext& context, const Multiplier::Results& places, const Corner& corner) const {
  for (const Multiplier::Result& place : places) {
    Elements::rehearsal(context, pointOf(context, place, corner), Loadable::Inputs)
        .shareConstantsWith(topOf(context, place, corner))
        .computeAll();
  }
}

void ContractionDesign::finish(GpuContext& context, const Multiplier::Results& results, const Corner& corner) const {
  std::vector<Elements> points = mapped(results, [&](const Multiplier::Result& result) {
    Elements point(context, pointOf(context, result, corner));
    point.shareConstantsWith(topOf(context, result, corner));
    point.define(product.node->result(), result.sums);
    point.computeAll();
    return point;
  });
  for (Elements& point : points) point.storeAll();
}

void write(GpuContext& context, const ContractionDesign& design) {
  design.plan.crews > 0 ? writeWithCrews(context, design) : Contraction(context, design).write();
}

}  // namespace ingot::kernel::gpu
