#include "codegen/cpu/widened_rows.hpp"

#include <numeric>

#include "codegen/cpu/words.hpp"
#include "codegen/ir/math.hpp"

namespace ingot::kernel::cpu {

std::optional<WidenedRows> WidenedRows::of(Context& context, const MatrixProduct& product, int64_t rows,
                                           Expr slabSteps) {
  constexpr int64_t kShortestPiece = 4;
  constexpr int64_t kLongestSlab = 1 << 14;
  if (!hasLeftRuns(context, product) || product.node.types[0].dtype != DType::F32 ||
      !isStorageOnly(context.fused().storedType(product.storedLhs(context)->value)) ||
      !product.sum().extent().isConstant() || !slabSteps.bounds().within({1, kLongestSlab})) {
    return std::nullopt;
  }
  const int64_t piece =
      std::gcd(std::gcd(product.summed.back().extent().value(), slabSteps.value()), int64_t{context.lanes()});
  if (piece < kShortestPiece) return std::nullopt;
  return WidenedRows(context, product, rows, slabSteps.value(), piece);
}

WidenedRows::WidenedRows(Context& context, const MatrixProduct& product, int64_t rows, int64_t slabSteps, int64_t piece)
    : context_(&context),
      product_(&product),
      slabSteps_(slabSteps),
      piece_(piece),
      // An odd number of vectors keeps the rows in different sets of the cache.
      stride_((divideUp(slabSteps, context.lanes()) | 1) * context.lanes()),
      address_(context.scratch(DType::F32, rows * stride_)) {}

void WidenedRows::fill(const std::vector<Point>& starts, Expr slab) const {
  Indexer& indexer = context_->indexer();
  Summation(indexer, *product_, piece_, 1).forSlab(slab, slabSteps_ / piece_, [&](const Summation::Turn& turn) {
    for (int64_t row = 0; row < std::ssize(starts); ++row) {
      const Access from = *leftRun(*context_, *product_, starts[row] + turn.steps[0]);
      storeRun(indexer, {address_, row * stride_ + turn.number * piece_},
               apply(ScalarOp::Cast, {loadRun(indexer, from, static_cast<int>(piece_))}, DType::F32));
    }
  });
}

Val WidenedRows::at(int64_t row, Expr stepInSlab) const {
  return loadRun(context_->indexer(), {.address = address_, .offset = row * stride_ + stepInSlab, .written = true}, 1);
}

}  // namespace ingot::kernel::cpu
