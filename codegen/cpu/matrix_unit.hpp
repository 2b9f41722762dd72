// Blocks of sums on a matrix unit. Where the target has none they are made in vectors, so that it can test the rest.
#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel::cpu {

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

/// Visits some rows of a block, as many at a time as give the epilogue enough vectors. The last may come repeatedly.
void forRowsTogether(Context& context, Expr first, Expr count, const std::function<void(const Exprs& rows)>& body);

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
/// followed by a few rows of the block before.
void overlapBlocks(Context& context, Expr blocks, Expr steps, const std::function<BlockWork(Expr number)>& workOf);

}  // namespace ingot::kernel::cpu
