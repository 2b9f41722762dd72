#pragma once

#include "codegen/cpu/sweep.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

/// For pointwise groups and reductions.
struct LoopsDesign {
  /// The dimension across a vector, unless the domain is one point, and the one that register tiles run along.
  std::optional<Dimension> vectorised;
  Dimension tiled;
  /// The other dimensions.
  std::vector<Dimension> kept;
  std::vector<Dimension> reduced;
  /// Whether the vectorised dimension is reduced.
  bool alongRows = false;
  /// Loads that are contiguous along the tiled dimension, and are transposed in registers.
  std::vector<Reads::Load> crossing;
  /// Whether the tiled dimension is the result's innermost, and so short that a tile's rows are woven in registers.
  bool weaves = false;
  /// Whether to prefetch the windows of an image's next line.
  bool looksAhead = false;
  /// How many are taken at once.
  int64_t vectors = 1;
  /// Of the tiled dimension, and of the vectorised one if that is kept.
  Tiling tiles;
  Tiling columns;
  /// Over the kept dimensions, blocks of tiles and blocks of columns.
  Tasks tasks;
  RowSweep sweep;

  bool hasColumns() const { return vectorised && !alongRows; }
  bool hasWindows() const { return hasColumns() && !reduced.empty(); }
};

LoopsDesign decideLoops(Decider& decider);
void write(Context& context, const LoopsDesign& design);

}  // namespace ingot::kernel::cpu
