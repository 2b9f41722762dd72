// The cost model counts cycles of one multiprocessor. Its rates and latencies are estimates for an H100, and serve only
// to rank plans.
#include "codegen/gpu/tile_plan.hpp"

#include <cmath>

#include "codegen/gpu/costs.hpp"
#include "codegen/gpu/work_group.hpp"
#include "codegen/parts.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

using Plans = std::vector<TilePlan>;

/// A multiprocessor has four schedulers, so a work-group alone needs this many threads to keep them busy.
constexpr int64_t kSchedulerThreads = 4 * kWarp;
/// With more, a thread would have too few registers for its sums.
constexpr int64_t kMostThreads = 256;

/// Of a work-group, but for the elements that it gathers.
int64_t registersOf(const TilePlan& plan) {
  // Addresses, counters and fragments of the factors.
  constexpr int64_t kRegistersBesideSums = 64;
  auto bytes = static_cast<int64_t>(byteSize(plan.sumType));
  // Float16 sums take two bytes, and four more where they are added up in float32.
  if (plan.engine != kThread && plan.halfSumSteps != 0) bytes = plan.halfSumSteps == op::Contract::kWholeSum ? 2 : 6;
  // Beside the sums are those of one step, and the next step's factors.
  if (plan.splits()) bytes *= 2;
  const int64_t factors = plan.splits() ? (plan.rows + plan.columns) * plan.depth : 0;
  return (plan.rows * plan.columns * plan.slices * bytes / 4) + factors + (plan.threads() * kRegistersBesideSums);
}

void addThreadPlans(Plans& plans, TilePlan plan, const Target& target) {
  // The elements of the next tiles that a thread can hold while it multiplies.
  constexpr int64_t kMostLoaded = 32;
  // Its steps between two barriers, which are written out: enough to pay for a barrier, and few enough to fetch.
  constexpr Interval kSteps{4, 16};
  // A thread's part of the tile: whole vectors of four columns, and at most 64 sums.
  for (const auto& [rows, columns] : {std::pair{8, 8}, {8, 4}, {4, 4}, {1, 4}}) {
    if (plan.rows % rows != 0 || plan.columns % columns != 0) continue;
    plan.engineRows = plan.rows / rows;
    plan.engineColumns = plan.columns / columns;
    for (const int64_t depth : {8, 16, 32, 64, 128}) {
      plan.depth = depth;
      const int64_t loaded = (plan.rows + plan.columns) * depth / plan.threads();
      const bool fits =
          Interval{2 * kWarp, mostThreads(target)}.contains(plan.threads()) && kSteps.contains(depth / plan.slices);
      if (!fits || plan.threads() % kWarp != 0 || loaded > kMostLoaded) continue;
      // Through registers only one tile can be on its way.
      for (plan.stages = 2; plan.stages <= (target.copiesAsynchronously ? 4 : 2); plan.stages += 2)
        plans.push_back(plan);
      plan.stages = 1;
      if (isCramped(target)) plans.push_back(plan);
    }
  }
}

void addTensorCorePlans(Plans& plans, TilePlan plan) {
  const int64_t line = plan.layoutFor(plan.rows, true).lineLength();
  for (const int64_t depth : {line, 2 * line, 4 * line}) {
    for (const int64_t stages : {2, 3, 4, 6}) {
      plan.depth = depth;
      plan.stages = stages;
      // Warpgroups are still reading one slot when they start on the next.
      const bool hasRoom = stages > 1 + plan.lag();
      // A slice takes at least one fragment, which is a quarter of a line.
      if (hasRoom && depth / plan.slices >= line / 4) plans.push_back(plan);
    }
  }
}

void addWarpPlans(Plans& plans, TilePlan plan) {
  plan.engine = kWarpEngine;
  // A warp's part of the tile, in multiples of the 16 x 16 that it loads at once.
  for (const auto& [rows, columns] : {std::pair{64, 32}, {32, 96}, {32, 64}, {32, 32}, {32, 16}, {16, 32}, {16, 16}}) {
    if (plan.rows % rows != 0 || plan.columns % columns != 0) continue;
    plan.engineRows = plan.rows / rows;
    plan.engineColumns = plan.columns / columns;
    if (plan.threads() == kSchedulerThreads || plan.threads() == kMostThreads) addTensorCorePlans(plans, plan);
  }
}

void addWarpgroupPlans(Plans& plans, TilePlan plan, const Target& target) {
  plan.engine = kWarpgroup;
  plan.engineRows = plan.rows / kWarpgroupRows;
  if (plan.rows >= kWarpgroupRows && plan.slices == 1 && registersOf(plan) <= target.multiprocessorRegisters)
    addTensorCorePlans(plans, plan);
}

/// Two warpgroups multiply, as one crew or as two.
void addCrewPlans(Plans& plans, TilePlan plan) {
  constexpr int64_t kMostSums = 128;
  if (plan.slices != 1 || plan.halfSumSteps != 0 || plan.columns % kColumnsOfQuad != 0) return;
  plan.engine = kWarpgroup;
  plan.depth = plan.layoutFor(plan.rows, true).lineLength();
  for (plan.crews = 1; plan.crews <= 2; ++plan.crews) {
    plan.engineRows = 2 / plan.crews;
    const int64_t height = plan.rows / plan.engineRows;
    if (height < kWarpgroupRows || height > 2 * kWarpgroupRows || height * plan.columns > kMostSums * kWarpgroupThreads)
      continue;
    for (const int64_t stages : {8, 6, 5, 4}) {
      plan.stages = stages;
      plans.push_back(plan);
    }
  }
}

void addSplitPlans(Plans& plans, TilePlan plan, int64_t rightParts) {
  constexpr int64_t kMostRegisters = 256;
  if (plan.rows < kWarpgroupRows || plan.slices != 1) return;
  plan.engine = kWarpgroup;
  plan.factorType = DType::BF16;
  plan.rightParts = rightParts;
  plan.engineRows = plan.rows / kWarpgroupRows;
  plan.depth = plan.layoutFor(plan.rows, true).lineLength();
  // The next tiles wait in registers, and a second slot for them gains nothing.
  plan.stages = 1;
  if (plan.threads() <= kMostThreads && registersOf(plan) <= kMostRegisters * plan.threads()) plans.push_back(plan);
}

/// How many bfloat16 parts hold an element of the right factor, or 0 if the product cannot be split.
int64_t rightPartsOf(const Problem& problem, const ProductShape& shape) {
  // Threads round a shorter sum of ill-scaled terms less than tensor cores do.
  constexpr int64_t kLeastDepth = 256;
  if (shape.depth.bounds().hi < kLeastDepth) return 0;
  const Values& factors = problem.anchor().inputs;
  if (!problem.target().multipliesInWarpgroups || factors[0].dtype() != DType::F32 || tensorCoreType(problem, factors))
    return 0;
  return parts::countFor(problem.fused().exactHalves.typeOf({factors[1]}));
}

/// As many of the steps that the graph allows as the engines can keep to.
int64_t halfSumStepsOf(const Problem& problem, std::optional<DType> tensorCores) {
  const int64_t allowed = problem.anchor().as<op::Contract>()->halfSumSteps;
  if (!tensorCores) return problem.target().multipliesHalves ? allowed : 0;
  return tensorCores == DType::F16 && allowed >= kFragmentBytes / 2 ? allowed : 0;
}

Plans allPlans(const Problem& problem, const ProductShape& shape) {
  const Target& target = problem.target();
  const std::optional<DType> tensorCores = tensorCoreType(problem, problem.anchor().inputs);
  const DType sumType = problem.anchor().types[0].dtype;
  const int64_t halfSumSteps = halfSumStepsOf(problem, tensorCores);
  const int64_t rightParts = rightPartsOf(problem, shape);
  Plans plans;
  // 96 and 192 divide widths such as 384 and 768 into other numbers of tiles than powers of two do.
  for (const int64_t rows : {1, 4, 16, 32, 64, 128, 256}) {
    for (const int64_t columns : {16, 32, 64, 96, 128, 192, 256}) {
      for (const int64_t slices : {1, 2, 4, 8, 16}) {
        const TilePlan plan{.rows = rows,
                            .columns = columns,
                            .slices = slices,
                            .factorType = tensorCores.value_or(sumType),
                            .sumType = sumType,
                            .halfSumSteps = halfSumSteps,
                            .followsMemory = target.storesVectorsWhole};
        tensorCores ? addWarpPlans(plans, plan) : addThreadPlans(plans, plan, target);
        if (rightParts > 0) addSplitPlans(plans, plan, rightParts);
        if (!target.multipliesInWarpgroups || !tensorCores || tensorCores == DType::F32) continue;
        addWarpgroupPlans(plans, plan, target);
        if (shape.takesCopyEngine) addCrewPlans(plans, plan);
      }
    }
  }
  return plans;
}

int64_t scratchBytesOf(const TilePlan& plan, const ProductShape& shape) {
  // The copy engine's signals, and the gaps that keep each part aligned.
  constexpr int64_t kSignalsAndPadding = 256;
  const int64_t stage =
      plan.layoutFor(plan.rows, shape.lhsAlongDepth).bytes() + plan.rightLayout(shape.rhsAlongDepth).bytes();
  return std::max(stage * slotsFor(plan, shape.depth), plan.regroupsSums() ? plan.sumBytes() : 0) + kSignalsAndPadding;
}

/// The cycles that one step of a work-group occupies, by the busiest of the multiprocessor's units.
double stepCycles(const TilePlan& plan, double rows) {
  // 32 banks of four bytes.
  constexpr double kScratchBytesPerCycle = 128;
  const auto size = static_cast<double>(byteSize(plan.factorType));
  const auto products = static_cast<double>(plan.rows * plan.columns * plan.depth);
  // From memory into scratch memory, and from there by each engine.
  const double fetched = (std::min(static_cast<double>(plan.rows), rows) + static_cast<double>(plan.columns)) *
                         static_cast<double>(plan.depth) * size;
  const double reread =
      static_cast<double>(((plan.rows * plan.engineColumns) + (plan.columns * plan.engineRows)) * plan.depth) * size;
  if (plan.engine == kThread) {
    // Each of four schedulers issues one multiply-add for a warp.
    constexpr double kProductsPerCycle = kSchedulerThreads;
    // Threads of a warp that read one address are served together.
    constexpr double kThreadsSharingALoad = 4;
    // A little under the cache's rate, since the threads also work out the addresses.
    constexpr double kFetchedBytesPerCycle = 40;
    // Loads are issued among the multiply-adds, so the times add up.
    return (products / kProductsPerCycle) + (reread / kThreadsSharingALoad / kScratchBytesPerCycle) +
           (fetched / kFetchedBytesPerCycle);
  }
  // Of one-byte factors; wider ones are slower in proportion. The tensor cores' peak is 8,192, which only wgmma nears.
  constexpr double kWarpgroupProductsPerCycle = 7600;
  constexpr double kWarpProductsPerCycle = 4400;
  const double productsPerCycle =
      (plan.engine == kWarpgroup ? kWarpgroupProductsPerCycle : kWarpProductsPerCycle) / size;
  // A warpgroup's instructions wait for each other's sums, which shows where most of its rows are padding.
  constexpr double kCyclesOfInstruction = 110;
  const double waiting = plan.engine == kWarpgroup && 2 * rows <= kWarpgroupRows
                             ? static_cast<double>(plan.depth) * size / kFragmentBytes * kCyclesOfInstruction
                             : 0;
  return std::max({waiting, products / productsPerCycle, (reread + fetched) / kScratchBytesPerCycle,
                   fetched / kCacheBytesPerCycle});
}

/// What gathering the left factor adds to a step.
double gatherCycles(const TilePlan& plan, const ProductShape& shape) {
  // For each element. A thread that keeps to one row, in a sum that is written out, has constant offsets.
  constexpr double kWithConstantOffsets = 0.06;
  constexpr double kWithComputedOffsets = 0.3;
  if (!shape.lhsIsGathered) return 0;
  const bool isConstant = plan.rows == plan.threads() && unrollsSum(plan, shape);
  return static_cast<double>(plan.rows * plan.depth) * (isConstant ? kWithConstantOffsets : kWithComputedOffsets);
}

/// A product's sizes, as numbers.
struct Extents {
  Extents(const ProductShape& shape, const Sizes& sizes)
      : batch(sizes.countOf({shape.batch})),
        rows(sizes.countOf({shape.rows})),
        columns(sizes.countOf({shape.columns})),
        depth(sizes.countOf({shape.depth})) {}

  double batch;
  double rows;
  double columns;
  double depth;
};

/// Nothing waits but the first tile's fetch, and what of the epilogues the other crew's products do not cover.
double cyclesWithCrews(const TilePlan& plan, const ProductShape& shape, double share, double products) {
  constexpr double kStartCycles = 2600;
  // A warp that has its scheduler to itself issues an instruction this often.
  constexpr double kCyclesOfLoneInstruction = 2;
  const double epilogue = kMemoryLatency + (static_cast<double>(plan.rows * plan.columns) * shape.epilogueInstructions *
                                            kCyclesOfLoneInstruction / static_cast<double>(plan.threads()));
  const double period = std::max(products, (products + epilogue) / static_cast<double>(plan.crews));
  return kStartCycles + products + epilogue + ((share - 1) * period);
}

/// The same threads split and multiply, so those times add up. Fitted to an H100.
double cyclesInParts(const TilePlan& plan, double share, double waves, double steps) {
  constexpr double kProductsPerCycle = 2400;
  constexpr double kSplitElementsPerCycle = 6;
  constexpr double kSumsPerCycle = 4;
  // What a work-group loses at the barriers of a step, unless another fills the gap.
  constexpr double kIdleCycles = 250;
  // The estimates for threads, which these compete with, run about this much high.
  constexpr double kBias = 1.4;
  const auto sums = static_cast<double>(plan.rows * plan.columns);
  const double step = static_cast<double>(plan.depth) *
                      ((sums * static_cast<double>(parts::productsFor(plan.rightParts)) / kProductsPerCycle) +
                       (static_cast<double>(plan.rows + plan.columns) / kSplitElementsPerCycle));
  const double tile = (steps * step) + (sums / kSumsPerCycle);
  return kBias * ((4 * kMemoryLatency) + std::max(share * tile, waves * (tile + (steps * kIdleCycles))));
}

// A multiprocessor runs its work-groups in waves. A wave takes as long as its work keeps the units busy, or as one
// work-group's chain of latencies, and a little longer where those are alike.
double cyclesOf(const Target& target, const TilePlan& plan, const ProductShape& shape, const Extents& extents) {
  // From the last warp's arrival at a step's barrier to the first products of the next step.
  constexpr double kBarrierLatency = 120;
  // The epilogue passes over the sums once for each slice, and twice more to finish and store them.
  constexpr double kSumsPerCycle = 16;
  const auto blocks = [](double extent, int64_t size) {
    return std::ceil(std::max(extent, 1.0) / static_cast<double>(size));
  };
  const double tiles =
      blocks(extents.batch, 1) * blocks(extents.rows, plan.rows) * blocks(extents.columns, plan.columns);
  const double share = std::ceil(tiles / static_cast<double>(target.multiprocessors));
  const double steps = blocks(extents.depth, plan.depth);
  if (plan.crews > 0) return cyclesWithCrews(plan, shape, share, steps * stepCycles(plan, extents.rows));
  const auto residents = static_cast<double>(residentsOf(plan, shape, target));
  const double waves = std::max(share / residents, 1.0);
  if (plan.splits()) {
    // A launch that starts early fills the first multiprocessors to come free, however few its tiles are.
    const double crowd = std::max(share, std::min(residents, tiles));
    return cyclesInParts(plan, crowd, waves, steps) + (crowd * steps * gatherCycles(plan, shape));
  }
  const double step = stepCycles(plan, extents.rows) + gatherCycles(plan, shape);
  const double ending = static_cast<double>(plan.rows * plan.columns * (plan.slices + 2)) / kSumsPerCycle;

  const auto inFlight = static_cast<double>(std::max<int64_t>(plan.stages - 1 - plan.lag(), 1));
  const double alone = step * std::max(kSchedulerThreads / static_cast<double>(plan.threads()), 1.0);
  // Warps work out the addresses of their own copies, where warpgroups leave that to the copy engine.
  constexpr double kAddressingCycles = 900;
  const double addressing = plan.engine == kWarpEngine && shape.takesCopyEngine ? kAddressingCycles : 0;
  // It waits for memory at its start, and again in its epilogue.
  const double chain =
      (2 * kMemoryLatency) + addressing + ending + alone +
      ((steps - 1) * std::max(alone + (plan.stages == 1 ? 2 : 1) * kBarrierLatency, kMemoryLatency / inFlight));
  return std::hypot(share * ((steps * step) + ending), waves * chain);
}

}  // namespace

Estimate estimateOf(const Target& target, const TilePlan& plan, const ProductShape& shape) {
  return [=](const Sizes& sizes) { return cyclesOf(target, plan, shape, {shape, sizes}); };
}

int64_t TilePlan::engineThreads() const {
  return engine == kThread ? 1 : engine == kWarpEngine ? kWarp : kWarpgroupThreads;
}

TileLayout TilePlan::layoutFor(int64_t extent, bool memoryRunsAlongDepth) const {
  // Only 16-bit fragments can be transposed as they are loaded.
  const bool alongDepth = isStorageOnly(factorType) || followsMemory ? memoryRunsAlongDepth : engine != kThread;
  return {factorType, extent, depth, alongDepth, engine != kThread, splits() ? parts::kCount : 1};
}

TileLayout TilePlan::rightLayout(bool memoryRunsAlongDepth) const {
  TileLayout layout = layoutFor(columns, memoryRunsAlongDepth);
  if (engine != kThread) layout.type = rightFactorFor(factorType);
  if (splits()) layout.parts = rightParts;
  return layout;
}

std::optional<DType> tensorCoreType(const Problem& problem, const Values& factors) {
  if (!problem.target().multipliesInWarps) return std::nullopt;
  const DType left = factors[0].dtype();
  if (byteSize(left) == 1 && left != factors[1].dtype()) return left;
  if (left != DType::F32) return std::nullopt;
  // The products of 16-bit floats are exact in float32, so tensor cores need no permission for those.
  if (const std::optional<DType> exact = problem.fused().exactHalves.typeOf(factors)) return exact;
  const Precision precision = problem.fused().precision;
  return precision == Precision::Tf32 ? DType::F32 : halfTypeOf(precision);
}

DType packedTypeOf(const Problem& problem) {
  const Values& factors = problem.anchor().inputs;
  if (factors[1].dtype() != DType::F32) return factors[1].dtype();
  if (const auto tensorCores = tensorCoreType(problem, factors)) return *tensorCores;
  // Threads widen what they load, so their weights can be as narrow as the model or the user has them.
  const FusedGraph& fused = problem.fused();
  return fused.exactHalves.typeOf({factors[1]}).value_or(halfTypeOf(fused.precision).value_or(DType::F32));
}

int64_t slotsFor(const TilePlan& plan, Expr depth) {
  if (plan.crews > 0) return plan.stages;
  return std::clamp<int64_t>(divideUp(std::min(depth.bounds().hi, kMaxSizeValue), plan.depth), 1, plan.stages);
}

bool unrollsSum(const TilePlan& plan, const ProductShape& shape) {
  // Each is another copy of the loop's body.
  constexpr int64_t kMostSteps = 4;
  return shape.lhsIsGathered && shape.depth.isConstant() && shape.depth.value() <= kMostSteps * plan.depth;
}

int64_t residentsOf(const TilePlan& plan, const ProductShape& shape, const Target& target) {
  // The system keeps this much scratch memory for each work-group.
  constexpr int64_t kReserved = 1024;
  const int64_t gathered = shape.lhsIsGathered ? plan.rows * plan.depth : 0;
  return std::max<int64_t>(
      std::min(target.multiprocessorRegisters / (registersOf(plan) + gathered),
               (target.multiprocessorScratchBytes + kReserved) / (scratchBytesOf(plan, shape) + kReserved)),
      1);
}

TilePlan chooseTilePlan(Decider& decider, const ProductShape& shape) {
  std::vector<std::pair<double, TilePlan>> ranked;
  const Extents extents(shape, decider.sizes());
  for (const TilePlan& plan : allPlans(decider, shape)) {
    if (scratchBytesOf(plan, shape) <= decider.target().workGroupScratchBytes)
      ranked.emplace_back(cyclesOf(decider.target(), plan, shape, extents), plan);
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<double, TilePlan>::first);
  // Each choice leaves the plans that agree with it, and the fastest of those suggests the next.
  const auto settle = [&](const std::string& option, int64_t TilePlan::* field) {
    decider.narrow(option, ranked, [&](const auto& entry) { return entry.second.*field; });
  };
  settle("engine", &TilePlan::engine);
  if (std::ranges::any_of(ranked, [](const auto& entry) { return entry.second.crews > 0; }))
    settle("crews", &TilePlan::crews);
  settle("rows", &TilePlan::rows);
  settle("columns", &TilePlan::columns);
  settle("slices", &TilePlan::slices);
  settle("engine rows", &TilePlan::engineRows);
  settle("engine columns", &TilePlan::engineColumns);
  settle("depth", &TilePlan::depth);
  settle("stages", &TilePlan::stages);
  return ranked.front().second;
}

}  // namespace ingot::kernel::gpu
