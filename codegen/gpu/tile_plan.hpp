// How a work-group computes one tile of a matrix product, and the cost model that chooses it.
#pragma once

#include "codegen/decider.hpp"
#include "codegen/gpu/shared_tile.hpp"

namespace ingot::kernel::gpu {

/// What multiplies: each thread with its own registers, each warp with mma.sync, or each four warps with wgmma.
enum Engine : int64_t { kThread, kWarpEngine, kWarpgroup };

/// A tensor-core instruction takes this much of the depth.
inline constexpr int64_t kFragmentBytes = 32;
/// One wgmma takes this many rows, and all the columns.
inline constexpr int64_t kWarpgroupRows = 64;
/// The threads that share a row of a fragment. A crew's sums leave through exchanges among them, eight for each.
inline constexpr int kQuad = 4;
inline constexpr int64_t kColumnsOfQuad = 32;

struct TilePlan {
  int64_t engine = kThread;
  int64_t rows = 1;
  int64_t columns = 1;
  /// How far the sum advances between barriers.
  int64_t depth = 1;
  /// The engines lie in a grid over the tile. Each of `slices` such grids takes a part of the depth.
  int64_t engineRows = 1;
  int64_t engineColumns = 1;
  int64_t slices = 1;
  /// How many tiles of each factor are in scratch memory at once.
  int64_t stages = 2;
  /// If any, the work-group has a warpgroup that fetches, and this many grids of engines that take tiles in turn.
  int64_t crews = 0;
  /// Whether the right factor's tiles come in the order that leaves each thread of a crew eight neighbouring sums.
  bool ordersColumns = false;
  /// Of the left factor.
  DType factorType = DType::F32;
  DType sumType = DType::F32;
  /// How many products at a time the engines sum in float16, if any.
  int64_t halfSumSteps = 0;
  /// If any, float32 factors are split into bfloat16 parts: the left into three, and the right into this many.
  int64_t rightParts = 0;
  /// Whether threads leave each tile as it lies in memory, and so store only whole vectors.
  bool followsMemory = false;

  bool splits() const { return rightParts > 0; }
  /// How many earlier steps may still be reading their tiles when the engine starts on the next.
  int64_t lag() const { return engine == kWarpgroup && !splits() ? 1 : 0; }
  int64_t engineThreads() const;
  int64_t threads() const { return engineRows * engineColumns * slices * engineThreads(); }
  /// The elements that a thread computes at once.
  int lanes() const { return engine != kThread && byteSize(factorType) < 4 ? 8 : 4; }
  /// The layout of a factor's tile, which follows memory where the engine can read either.
  TileLayout layoutFor(int64_t extent, bool memoryRunsAlongDepth) const;
  TileLayout rightLayout(bool memoryRunsAlongDepth) const;
  /// Whether sums pass through scratch memory on their way out, and the distance between rows there.
  bool regroupsSums() const { return (engine != kThread && crews == 0) || slices > 1; }
  int64_t sumStride() const { return columns + 8; }
  int64_t sumBytes() const { return slices * rows * sumStride() * static_cast<int64_t>(byteSize(sumType)); }
};

struct ProductShape {
  Expr batch;
  Expr rows;
  Expr columns;
  Expr depth;
  bool lhsAlongDepth = true;
  bool rhsAlongDepth = true;
  /// Whether the left factor comes one element at a time, as the windows of an image with few channels do.
  bool lhsIsGathered = false;
  /// Whether the copy engine can fetch both factors.
  bool takesCopyEngine = false;
  /// About how many instructions finish and store each sum.
  double epilogueInstructions = 0;
};

/// The type that tensor cores should take the first of these values in, if they may be used. Float32 stands for TF32.
std::optional<DType> tensorCoreType(const Problem& problem, const Values& factors);
/// The type in which a contraction's right factor is packed, if that is a constant.
DType packedTypeOf(const Problem& problem);

TilePlan chooseTilePlan(Decider& decider, const ProductShape& shape);
/// The time of the whole product.
Estimate estimateOf(const Target& target, const TilePlan& plan, const ProductShape& shape);
/// The tiles of each factor that a sum of this depth ever has in scratch memory.
int64_t slotsFor(const TilePlan& plan, Expr depth);
/// Whether the steps of the sum are written out, which makes the offsets of gathered elements constants.
bool unrollsSum(const TilePlan& plan, const ProductShape& shape);
/// How many work-groups of this plan can share a multiprocessor.
int64_t residentsOf(const TilePlan& plan, const ProductShape& shape, const Target& target);

}  // namespace ingot::kernel::gpu
