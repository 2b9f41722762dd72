#pragma once

#include "codegen/decider.hpp"
#include "codegen/gpu/tile_plan.hpp"
#include "codegen/gpu/work_group.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::gpu {

struct FourBitProductDesign {
  /// A fragment has this many columns of the weights, and is multiplied by this many rows.
  static constexpr int64_t kColumns = 16;
  static constexpr int64_t kRows = 8;
  /// A thread has one of each this many columns.
  static constexpr int64_t kColumnsOfBlock = 8;
  static constexpr int64_t kCodesInWord = 8;

  MatrixProduct product;
  Weights::Decoding decoding;
  /// A work-group's tile.
  int64_t rows = kRows;
  int64_t columns = kColumns;
  /// The warps that split the sum.
  int64_t slices = 1;
  /// How many words of a column a thread loads at once.
  int64_t words = 1;

  /// How far a warp goes with one such load.
  int64_t stepDepth() const { return kQuad * words * kCodesInWord; }
  int64_t stepsOfWarp() const { return divideUp(product.sum().extent().value(), stepDepth() * slices); }
};

/// Nothing unless the product has few rows, its weights are 4-bit integers, and it may use tensor cores in float16.
std::optional<FourBitProductDesign> decideFourBitProduct(Decider& decider);
void write(GpuContext& context, const FourBitProductDesign& design);

}  // namespace ingot::kernel::gpu
