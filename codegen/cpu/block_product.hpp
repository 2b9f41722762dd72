#pragma once

#include "codegen/cpu/packed_weights.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct BlockProductDesign {
  MatrixProduct product;
  PackedWeights weights;
  /// Of the sum, in words.
  int64_t depth = 0;
  /// Of columns: how many blocks there are, and how many a task takes.
  int64_t blocks = 0;
  Expr blocksPerTask;
  /// Over the batch, runs of blocks of columns, and blocks of rows.
  Tasks tasks;
};

/// Nothing unless the product suits a matrix unit.
std::optional<BlockProductDesign> decideBlockProduct(Decider& decider, const MatrixProduct& product);
void write(Context& context, const BlockProductDesign& design);

}  // namespace ingot::kernel::cpu
