// Blocks of sums on a matrix unit. Where the target has none they are made in vectors, so that it can test the rest.
#pragma once

#include "codegen/cpu/tiling.hpp"
#include "codegen/dimensions.hpp"

namespace ingot::kernel::cpu {

/// The nearest bfloat16, in the upper half of a word. A NaN that arithmetic has made stays one.
inline Val upperHalf(Val x) {
  const Val bits = reinterpret(x, DType::U32);
  return (bits + 0x8000) & bits.like(0xffff0000);
}

/// Matrices of words. The first has a row for each of the block's, and the second a column.
struct BlockFactors {
  Val left;
  int64_t leftStride = 0;
  Val right;
  int64_t rightStride = 0;
  int64_t depth = 0;
};

/// Adds their product to sums that the unit holds.
void addProduct(Context& context, Val sums, const BlockFactors& factors);
/// Makes the sums that product.
void multiplyBlocks(Context& context, Val sums, const BlockFactors& factors);

/// The epilogue of some rows of a block, given where each starts. The last may go through it repeatedly.
void finishRows(Context& context, Val sums, Expr first, Expr count, const std::function<Point(Expr row)>& startOf,
                const Dimension& columns, const PanelVectors& vectors);

struct BlockWork {
  /// Not those of the block before.
  Val sums;
  /// Whether they go on from what is there, or from zeros.
  Expr continues = 0;
  std::function<void(Expr step)> addStep;
  /// What is to be done with the sums afterward.
  Expr rows;
  std::function<void(Expr first, Expr count)> finishRows;
};

/// The unit works beside the rest of the core, but only as far ahead as the core looks. So each step of a block is
/// followed by a few rows of the block before. There is at least one step.
void overlapBlocks(Context& context, Expr blocks, Expr steps, const std::function<BlockWork(Expr number)>& workOf);

}  // namespace ingot::kernel::cpu
