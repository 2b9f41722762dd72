#include "codegen/gpu/crews.hpp"

#include "codegen/ir/memory.hpp"

namespace ingot::kernel::gpu {
namespace {

void arriveForWarp(GpuContext& context, Val signal) {
  context.indexer().when(equal(mod(context.thread(), kWarp), 0),
                         [&] { context.writer().effect(Op::Arrive, {}, {signal}); });
}

}  // namespace

Val makeSignals(GpuContext& context, const std::vector<int64_t>& arrivals) {
  const Val signals = context.scratch(DType::U64, std::ssize(arrivals));
  context.indexer().when(equal(context.thread(), 0), [&] {
    for (int64_t k = 0; k < std::ssize(arrivals); ++k)
      context.writer().effect(Op::InitSignal, {}, {context.indexer().advance(signals, k)}, arrivals[k]);
  });
  return signals;
}

void awaitPhase(GpuContext& context, Val signal, Expr phase) {
  context.writer().effect(Op::AwaitSignal, {}, {signal, convert(context.indexer().integer(mod(phase, 2)), DType::I32)});
}

Handover::Handover(GpuContext& context, int64_t slots, int64_t fillers, int64_t emptyingWarps)
    : context_(&context), slots_(slots) {
  std::vector<int64_t> arrivals(slots, fillers);
  arrivals.resize(2 * slots, emptyingWarps);
  signals_ = makeSignals(context, arrivals);
}

Expr Handover::reduced(Expr step) const {
  return context_->indexer().bind(context_->indexer().integer(mod(step, 2 * slots_)), 2 * slots_);
}

void Handover::awaitEmpty(Expr step) const {
  awaitPhase(*context_, context_->indexer().advance(signals_, slots_ + slotOf(step)), floorDiv(step, slots_) + 1);
}

Val Handover::fullSignal(Expr step) const { return context_->indexer().advance(signals_, slotOf(step)); }

void Handover::awaitFull(Expr step) const { awaitPhase(*context_, fullSignal(step), floorDiv(step, slots_)); }

void Handover::markEmpty(Expr step) const {
  arriveForWarp(*context_, context_->indexer().advance(signals_, slots_ + slotOf(step)));
}

Turns::Turns(GpuContext& context, int64_t warpgroups)
    : context_(&context),
      warpgroups_(warpgroups),
      signals_(makeSignals(context, std::vector<int64_t>(warpgroups, kWarpgroupThreads / kWarp))) {}

void Turns::await(Expr warpgroup, Expr turn) const {
  awaitPhase(*context_, context_->indexer().advance(signals_, warpgroup), turn + equal(warpgroup, 0));
}

void Turns::pass(Expr warpgroup) const {
  arriveForWarp(*context_, context_->indexer().advance(signals_, mod(warpgroup + 1, warpgroups_)));
}

Index Share::positionOf(GpuContext& context, Expr turn, const Shape& counts) const {
  Indexer& indexer = context.indexer();
  return context.unravel(indexer.bind(indexer.integer(first + turn * stride), min(total, INT32_MAX)), counts);
}

Share launchCrews(GpuContext& context, Expr items, int64_t warpgroups, int64_t residents) {
  // Each item is a tile of thousands of elements, so no memory holds more.
  const Expr total = min(items, INT32_MAX);
  const Expr places = max(threadCount(), 1) * residents;
  return {context.workGroups({min(total, places)}, (warpgroups + 1) * kWarpgroupThreads, residents)[0], places, total};
}

void splitIntoCrews(GpuContext& context, bool alsoComputes, const Emit& fetch,
                    const std::function<void(Expr)>& multiply) {
  Writer& writer = context.writer();
  Indexer& indexer = context.indexer();
  const int64_t all = context.threads() / kWarpgroupThreads;
  indexer.when(equal(context.thread(), 0), [&] { writer.effect(Op::PublishScratch, {}, {}); });
  context.barrier();
  context.awaitInputs();
  const Expr own = context.uniform(indexer.integer(floorDiv(context.thread(), kWarpgroupThreads)), all);
  // Two warpgroups alone each have all the registers that they can name.
  const int64_t sharers = all * context.residents();
  const int64_t registersAtStart = context.target().multiprocessorRegisters / kWarpgroupThreads / sharers / 8 * 8;
  const int64_t registersToFetch = all == 4 ? 32 : alsoComputes ? 56 : 40;
  const int64_t registersToMultiply = ((registersAtStart * all) - registersToFetch) / (all - 1);
  const auto keep = [&](int64_t registers) {
    if (sharers > 2) writer.effect(Op::KeepRegisters, {}, {}, registers);
  };
  indexer.when(
      equal(own, 0),
      [&] {
        keep(registersToFetch);
        fetch();
      },
      [&] {
        keep(registersToMultiply);
        multiply(indexer.bind(indexer.integer(own - 1), all - 1));
      });
}

}  // namespace ingot::kernel::gpu
