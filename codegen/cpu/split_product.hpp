#pragma once

#include "codegen/cpu/packed_weights.hpp"
#include "codegen/cpu/sweep.hpp"
#include "codegen/cpu/tiling.hpp"

namespace ingot::kernel::cpu {

struct SplitProductDesign {
  MatrixProduct product;
  /// As register tiles take them, so that the variants for few rows share them and read no more than they would.
  PackedWeights weights;
  /// How many parts hold a weight exactly.
  int64_t weightParts = parts::kCount;
  /// The sum, and a slab of it, in steps of MultiplyParts.
  int64_t steps = 0;
  int64_t slabSteps = 0;
  /// Of rows, in blocks of the matrix unit.
  Tiling tiling;
  Expr panelsPerTask;
  /// How many cache lines of the next weights each step asks for.
  int64_t linesAhead = 0;
  /// Over the batch, blocks of rows and runs of panels.
  Tasks tasks;
  std::optional<RowSweep> sweep;

  int64_t slabs() const { return divideUp(steps, slabSteps); }
};

/// Whether the product's types and layout allow it, however its weights are packed.
bool canSplit(const Problem& problem, const MatrixProduct& product);
/// Whether it beats register tiles that take this many cycles.
bool splittingPays(const Target& target, const Sizes& sizes, const MatrixProduct& product, double otherCycles);

/// The weights' panels are whole blocks wide.
SplitProductDesign decideSplitProduct(Decider& decider, const MatrixProduct& product, const PackedWeights& weights);
void write(Context& context, const SplitProductDesign& design);

}  // namespace ingot::kernel::cpu
