#pragma once

#include "codegen/cpu/packed_weights.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/split_product.hpp"
#include "codegen/cpu/summation.hpp"
#include "codegen/cpu/sweep.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct ContractionDesign {
  MatrixProduct product;
  TileShape tile;
  /// Of a panel, in columns.
  int64_t width = 0;
  /// Without them each task packs its own panel, or else its tiles read the right operand where it lies.
  std::optional<PackedWeights> weights;
  bool readsInPlace = false;
  /// The type of the weights, if they are multiplied a word at a time.
  std::optional<DType> words;
  /// Whether a slab is decoded into scratch memory, rather than by each tile.
  bool decodesFirst = false;
  Summation sum;
  /// In turns.
  Expr slabDepth;
  Expr slabs;
  /// Of rows. `parts` consecutive blocks go through the panels together.
  Tiling tiling;
  Expr parts;
  /// Whether the weights stay in the cache, so that blocks are small enough for their rows to stay too.
  bool hasSmallBlocks = false;
  bool looksAhead = false;
  /// Asking for weights that the second-level cache has already would halve what it delivers.
  bool fetchesWeights = true;
  /// See WidenedRows.
  std::optional<int64_t> widenedPiece;
  /// Over the batch, runs of blocks, panels and the blocks of a run.
  Tasks tasks;
  std::optional<RowSweep> sweep;

  int64_t stepsPerTurn() const { return weights ? weights->stepsPerRow : 1; }
};

/// Both pack their weights alike.
std::variant<ContractionDesign, SplitProductDesign> decideContraction(Decider& decider, const MatrixProduct& product);
void write(Context& context, const ContractionDesign& design);

}  // namespace ingot::kernel::cpu
