// Many rows times codes, on a matrix unit. Scaling its sums after each run would take longer than the products do. So
// both factors become bfloat16, scales included, which is closer to them than bytes are.
#include "codegen/cpu/code_product.hpp"
#include "codegen/cpu/matrix_unit.hpp"
#include "codegen/ir/math.hpp"

namespace ingot::kernel::cpu {
namespace {

class CodeBlocks {
 public:
  CodeBlocks(Context& context, const CodeProductDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        design_(design),
        decoding_(design.decoding),
        task_(context, design),
        lanes_(context.lanes()),
        depth_(design.runs * design.run) {}

  void write() {
    const Tiling& tiling = design_.tiling;
    left_ = context_.reserveScratch(tiling.blockSize() * depth_ * 2);
    right_ = context_.scratch(DType::U32, depth_ / 2 * kBlockSide);
    sums_ = context_.scratch(DType::F32, kBlockSide * kBlockSide);
    task_.forNewRows([&](Expr number, const Point& row) { copy(number, row); });
    const Expr first = task_.block() * tiling.blockSize();
    const Expr count = min(tiling.blockSize(), tiling.extent - first);
    task_.forPanels([&](Expr panel) {
      indexer_.loop(design_.runs, [&](Expr run) { decode(panel, run); });
      indexer_.loop(ceilDiv(count, kBlockSide), [&](Expr tile) {
        // Rows past the last hold anything, and their sums go unread.
        const Val rows = indexer_.advance(context_.scratchAt(DType::U32, left_), tile * kBlockSide * (depth_ / 2));
        multiplyBlocks(context_, sums_, {rows, depth_ / 2, right_, kBlockSide, depth_ / 2});
        finish(panel, first + tile * kBlockSide, min(kBlockSide, count - tile * kBlockSide));
      });
    });
  }

 private:
  Expr cellOf(Expr row, int64_t vector) const { return row * kBlockSide + vector * lanes_ + indexer_.lane(); }

  void copy(Expr number, const Point& row) {
    indexer_.loop(depth_ / lanes_, [&](Expr vector) {
      store(indexer_, {context_.scratchAt(DType::BF16, left_), number * depth_ + vector * lanes_ + indexer_.lane()},
            apply(ScalarOp::Cast, {task_.leftAt(row, vector * lanes_)}, DType::BF16));
    });
  }

  void decode(Expr panel, Expr run) {
    const auto bits = static_cast<int>(bitWidth(decoding_.codes.constant.dtype()));
    const Expr start = run * design_.run;
    task_.fetchAhead(panel, run);
    for (int64_t vector = 0; vector < kBlockSide / lanes_; ++vector) {
      const Val scale = apply(ScalarOp::Cast, {task_.entryOf(*decoding_.scales, panel, start, vector)}, DType::F32);
      const Val zero =
          decoding_.zeros
              ? convert(reinterpret(task_.entryOf(*decoding_.zeros, panel, start, vector), DType::U8), DType::F32)
              : scale.like(decoding_.zero);
      const Val lowest = unary(ScalarOp::Neg, zero * scale);
      const auto weightAt = [&](int64_t step) {
        const Val word = task_.entryOf(decoding_.codes, panel, start + step, vector);
        const auto shift = static_cast<int>((step % 4 * 8) + (step % design_.weights.stepsPerRow / 4 * bits));
        const Val code = reinterpret((word >> shift) & word.like((1 << bits) - 1), DType::I32);
        return upperHalf((convert(code, DType::F32) * scale) + lowest);
      };
      for (int64_t step = 0; step < design_.run; step += 2) {
        const Val low = weightAt(step) >> 16;
        store(indexer_, {right_, cellOf(run * (design_.run / 2) + (step / 2), vector)}, low | weightAt(step + 1));
      }
    }
  }

  void finish(Expr panel, Expr firstRow, Expr rows) {
    forPanelVectors(indexer_, panel * kBlockSide, kBlockSide / lanes_, design_.product.columns.extent(),
                    [&](const PanelVectors& columns) {
                      const auto startOf = [&](Expr row) {
                        return task_.rowAt(indexer_.alias(firstRow + row, design_.tiling.extent));
                      };
                      finishRows(context_, sums_, 0, rows, startOf, design_.product.columns, columns);
                    });
  }

  Context& context_;
  Indexer& indexer_;
  const CodeProductDesign& design_;
  const Weights::Decoding& decoding_;
  CodeProductTask task_;
  int lanes_;
  int64_t depth_;

  /// Where the copied rows start in scratch memory.
  Expr left_;
  Val right_;
  Val sums_;
};

}  // namespace

void writeForMatrixUnit(Context& context, const CodeProductDesign& design) { CodeBlocks(context, design).write(); }

}  // namespace ingot::kernel::cpu
