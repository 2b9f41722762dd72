#include "codegen/cpu/attention.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/split_blocks.hpp"
#include "codegen/scores.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// Packing the keys and values takes about as long as eight queries do.
Tasks tasksOf(const AttentionShape& shape, const Tiling& tiling, int lanes) {
  return {concatenated(shape.heads, {tiling.blocks()}),
          floorDiv((min(shape.queries, tiling.blockSize()) + 8) * shape.keys * (shape.depth + shape.width), lanes)};
}

/// In the same measure, fitted to a Sapphire Rapids core.
Estimate estimateInParts(const AttentionShape& shape, int lanes) {
  constexpr double kShareOfProducts = 0.47;
  // Splitting a weight takes as long as this many products, and the keys and values as long as this many queries.
  constexpr double kProductsPerWeight = 20;
  constexpr double kQueriesPerHead = 48;
  // Each core with a matrix unit has 2 MB.
  constexpr double kCachedBytes = 1800 << 10;
  constexpr double kDragBeyondCache = 1.4;
  return [=](const Sizes& sizes) {
    const auto padded = [&](Expr size, int64_t side = kBlockSide) {
      return static_cast<double>(roundUp(sizes.of(size), side));
    };
    const double widths = padded(shape.depth) + padded(shape.width);
    // Of the parts of its key and value, and of a block's scores and their parts.
    const double bytesOfKey = (6 * widths) + (10 * kBlockSide);
    const bool isCached = padded(shape.keys) * bytesOfKey <= kCachedBytes;
    return crowdingAt(sizes) * (isCached ? 1 : kDragBeyondCache) * sizes.countOf(shape.heads) *
           (padded(shape.queries, parts::kWords) + kQueriesPerHead) * padded(shape.keys, parts::kWords) *
           ((kShareOfProducts * widths) + kProductsPerWeight) / lanes;
  };
}

std::optional<AttentionDesign> decideInParts(Decider& decider, const AttentionShape& shape) {
  const auto isFixed = [](Expr size) { return size.isConstant() && size != 0; };
  if (shape.queries == 1 || !isFixed(shape.depth) || !isFixed(shape.width) ||
      decider.anchor().as<op::Attention>()->keyCount)
    return std::nullopt;
  const int lanes = lanesOf(decider);
  const Estimate estimate = estimateInParts(shape, lanes);
  const double inVectors = tasksOf(shape, Tiling::oneBlock(shape.queries, 1), lanes).totalCycles(decider.sizes());
  if (!decider.chooseWhether(kSplitOption, splittingPays(decider.target(), estimate(decider.sizes()), inVectors)))
    return std::nullopt;
  const Tiling blocks = Tiling::evenBlocks(shape.queries, kBlockSide, decider.choose("block rows", 768, {1, 7, 64}));
  // Register tiles take only the queries that are spoiled, so that no other's last bits depend on those.
  const Tiling tiling{shape.queries, 1, blocks.blockSize()};
  decider.estimate(estimate);
  return AttentionDesign{.tiling = tiling,
                         .keyVectors = 4,
                         .valueVectors = 2,
                         .skipsHiddenKeys = mayHideKeys(decider),
                         .splits = true,
                         .tasks = tasksOf(shape, tiling, lanes)};
}

}  // namespace

AttentionDesign decideAttention(Decider& decider) {
  constexpr int64_t kMostRows = 6;
  const AttentionShape shape(decider);
  if (auto design = decideInParts(decider, shape)) return *std::move(design);
  const int lanes = lanesOf(decider);
  const int64_t mostVectors = decider.target().vectorRegisters / 8;
  const TileShape tile = fastestTile(decider.target(), lanes, kMostRows, shape.width, kMostRows);
  const int64_t rows = decider.choose("rows", kMostRows, {1, 2, 3, 6});
  AttentionDesign design{
      .keyVectors = decider.choose("key vectors", mostVectors, {1, 2, 3, 4}),
      .valueVectors = decider.choose("value vectors", std::min(tile.vectors, mostVectors), {1, 2, 3}),
      .skipsHiddenKeys = mayHideKeys(decider)};
  design.tiling = Tiling::evenBlocks(shape.queries, rows, decider.choose("block rows", 192, {1, 7, 64}));
  design.tasks = tasksOf(shape, design.tiling, lanes);
  decider.estimate(std::bind_front(&Tasks::totalCycles, design.tasks));
  return design;
}

}  // namespace ingot::kernel::cpu
