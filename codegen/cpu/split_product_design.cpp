#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/split_blocks.hpp"
#include "codegen/cpu/split_product.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// The parts of that many rows, and their sums for that many columns, stay in the second-level cache.
constexpr int64_t kMostRows = 256;
constexpr int64_t kMostColumns = 768;

/// Whether the left operand lies in memory in runs of a step's words, as the heads of attention's result do too.
bool liesInRuns(const MatrixProduct& product) {
  const Dimension& last = product.summed.back();
  if (mod(last.extent(), parts::kWords) != 0) return false;
  const Expr run = Expr::symbol("run", {0, (last.extent().value() / parts::kWords) - 1});
  const Expr word = Expr::symbol("word", {0, parts::kWords - 1});
  const Point others{placed(anyIndex(product.domain), last.axes(), Index(last.axes().size()))};
  const auto offsetAt = [&](Expr step) {
    return substituteIndices(product.lhs.offset, (others + last.at(step)).position);
  };
  return offsetAt(run * parts::kWords + word) - offsetAt(run * parts::kWords) == word;
}

/// Fitted to an Emerald Rapids core.
Estimate estimateOf(const MatrixProduct& product) {
  constexpr double kProductsPerCycle = 400;
  constexpr double kCyclesPerWeight = 0.65;
  constexpr double kCyclesPerFactor = 0.5;
  constexpr double kCyclesPerSum = 0.15;
  const int64_t products = parts::productsFor(parts::countFor(product.weights->exactHalf));
  const int64_t depth = roundUp(product.sum().extent().value(), kSplitDepth);
  const int64_t columns = roundUp(product.columns.extent().value(), kBlockSide);
  return [=, batch = product.batch.extent(), height = product.rows.extent()](const Sizes& sizes) {
    const int64_t rows = roundUp(sizes.of(height), parts::kWords);
    const auto count = [](int64_t a, int64_t b) { return static_cast<double>(a) * static_cast<double>(b); };
    return crowdingAt(sizes) * sizes.countOf({batch}) *
           ((count(rows * products, depth * columns) / kProductsPerCycle) +
            (count(divideUp(rows, kMostRows), depth * columns) * kCyclesPerWeight) +
            (count(rows, depth) * kCyclesPerFactor) + (count(rows, columns) * kCyclesPerSum));
  };
}

}  // namespace

bool canSplit(const Problem& problem, const MatrixProduct& product) {
  if (product.sumType() != DType::F32 || halfTypeOf(problem.fused().precision)) return false;
  if (!PackedWeights::canHold(product) || !product.weights->isPlain || product.weights->isEncoded) return false;
  if (product.summed.empty() || product.node->as<op::Contract>()->keepsInputsNarrow) return false;
  return product.rows.extent() != 1 && liesInRuns(product);
}

bool splittingPays(const Target& target, const Sizes& sizes, const MatrixProduct& product, double otherCycles) {
  return splittingPays(target, estimateOf(product)(sizes), otherCycles);
}

SplitProductDesign decideSplitProduct(Decider& decider, const MatrixProduct& product, const PackedWeights& weights) {
  SplitProductDesign design{product, weights, parts::countFor(product.weights->exactHalf)};
  const int64_t width = weights.form.panelWidth;
  design.steps = divideUp(product.sum().extent().value(), kSplitDepth);
  const int64_t deepest = decider.choose("slab steps", design.steps <= 24 ? 24 : 12, {1, 4, 6, 8, 12, 24});
  design.slabSteps = divideUp(design.steps, divideUp(design.steps, deepest));

  // Each task splits all its rows and all its weights, so there are only as many as the threads need.
  const Expr rows = product.rows.extent();
  const Expr batch = product.batch.extent();
  const Expr threads = threadCount();
  const int64_t mostRows = decider.choose("block rows", kMostRows, {1, 7, 24, 64, 128});
  const Expr blockRows = min(max(floorDiv(batch * rows * weights.panels, threads), 2 * kBlockSide), mostRows);
  design.tiling = Tiling::evenBlocks(rows, kBlockSide, blockRows);
  const Expr blocks = max(batch * design.tiling.blocks(), 1);
  const Expr runs = max(ceilDiv(threads * min(min(threads, blocks), 2), blocks),
                        design.slabs() == 1 ? 1 : divideUp(weights.panels * width, kMostColumns));
  design.panelsPerTask = clamp(ceilDiv(weights.panels, runs), 1, weights.panels);
  const Expr tasksPerBlock = ceilDiv(weights.panels, design.panelsPerTask);
  design.tasks = {{batch, design.tiling.blocks(), tasksPerBlock},
                  design.tiling.tilesPerBlock * design.panelsPerTask * width * (design.steps * kSplitDepth / 2)};

  const auto bytes = static_cast<int64_t>(byteSize(weights.tables[0].packing.element));
  const int64_t tiles = std::clamp<int64_t>(divideUp(decider.sizes().of(rows), kBlockSide), 2, 4);
  design.linesAhead = divideUp(kSplitDepth * kBlockSide * bytes / kCacheLine, tiles);
  design.sweep = sweepOfProduct(decider, product, design.tiling.blockSize(), tasksPerBlock);
  decider.estimate(estimateOf(product));
  return design;
}

}  // namespace ingot::kernel::cpu
