#include "codegen/cpu/matrix_unit.hpp"

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/ir/memory.hpp"

namespace ingot::kernel::cpu {
namespace {

void holdSums(Context& context, Val sums, Expr continues) {
  Indexer& indexer = context.indexer();
  if (context.target().multipliesBlocks) {
    context.writer().effect(Op::HoldSums, sums.type(), {sums, indexer.boolean(continues)});
    return;
  }
  indexer.when(equal(continues, 0), [&] {
    indexer.loop(kBlockSide * kBlockSide / context.lanes(), [&](Expr vector) {
      store(indexer, {sums, vector * context.lanes() + indexer.lane()}, splat(sums.like(0), context.lanes()));
    });
  });
}

void returnSums(Context& context, Val sums) {
  if (context.target().multipliesBlocks) context.writer().effect(Op::ReturnSums, sums.type(), {sums});
}

int64_t rowsAtOnce(const Context& context) { return divideUp(vectorsAtOnce(context), kBlockSide / context.lanes()); }

}  // namespace

void addProduct(Context& context, Val sums, const BlockFactors& factors) {
  if (context.target().multipliesBlocks) {
    context.writer().effect(Op::MultiplyBlocks, sums.type(), {sums, factors.left, factors.right}, factors.depth,
                            {static_cast<int>(factors.leftStride), static_cast<int>(factors.rightStride)});
    return;
  }
  Indexer& indexer = context.indexer();
  const TileShape shape{8, kBlockSide / context.lanes()};
  indexer.loop(kBlockSide / shape.rows, [&](Expr tile) {
    const auto columnsOf = [&](int64_t vector) { return vector * context.lanes() + indexer.lane(); };
    const auto cellAt = [&](int64_t row, int64_t vector) {
      return Access{sums, (tile * shape.rows + row) * kBlockSide + columnsOf(vector), 1, true};
    };
    const RegisterTile cells(shape, [&](int64_t row, int64_t vector) { return load(indexer, cellAt(row, vector)); });
    indexer.loop(factors.depth, [&](Expr k) {
      cells.addProducts(
          [&](int64_t row) {
            return load(indexer, {factors.left, (tile * shape.rows + row) * factors.leftStride + k, 1, true});
          },
          [&](int64_t vector) {
            return load(indexer, {factors.right, k * factors.rightStride + columnsOf(vector), 1, true});
          });
    });
    for (int64_t k = 0; k < shape.rows * shape.vectors; ++k) {
      const auto [row, vector] = std::div(k, shape.vectors);
      store(indexer, cellAt(row, vector), cells.at(row, vector));
    }
  });
}

void multiplyBlocks(Context& context, Val sums, const BlockFactors& factors) {
  holdSums(context, sums, 0);
  addProduct(context, sums, factors);
  returnSums(context, sums);
}

void finishRows(Context& context, Val sums, Expr first, Expr count, const std::function<Point(Expr row)>& startOf,
                const Dimension& columns, const PanelVectors& vectors) {
  Indexer& indexer = context.indexer();
  const int64_t together = rowsAtOnce(context);
  indexer.loop(ceilDiv(count, together), [&](Expr turn) {
    std::vector<Sum> all;
    for (int64_t k = 0; k < together; ++k) {
      const Expr place = k == 0 ? turn * together : min(turn * together + k, count - 1);
      const Expr row = indexer.bind(indexer.integer(first + place), kBlockSide);
      const Point start = startOf(row);
      for (const auto& [vector, lanes] : vectors) {
        const Expr cell = row * kBlockSide + vector * context.lanes() + indexer.lane();
        all.push_back({start + columns.at(lanes.position, lanes.active), load(indexer, {sums, cell, 1, true})});
      }
    }
    finishSums(context, all);
  });
}

void overlapBlocks(Context& context, Expr blocks, Expr steps, const std::function<BlockWork(Expr number)>& workOf) {
  Indexer& indexer = context.indexer();
  const auto bound = [&](Expr number, Expr extent) { return indexer.bind(indexer.integer(number), extent); };
  indexer.loop(blocks + 1, [&](Expr number) {
    const Expr multiplies = less(number, blocks);
    const BlockWork work = workOf(bound(multiplies * number, max(blocks, 1)));
    const BlockWork before = workOf(bound(max(number - 1, 0), max(blocks, 1)));
    const Expr rows = bound(less(0, number) * before.rows, kBlockSide + 1);
    const Expr least = ceilDiv(kBlockSide, max(steps, 1) * rowsAtOnce(context)) * rowsAtOnce(context);
    const Expr share = least.isConstant() ? least : bound(least, kBlockSide + 1);
    indexer.when(multiplies, [&] { holdSums(context, work.sums, work.continues); });
    indexer.loop(steps, [&](Expr step) {
      indexer.when(multiplies, [&] { work.addStep(step); });
      const Expr first = step * share;
      indexer.when(less(first, rows), [&] { before.finishRows(first, min(share, rows - first)); });
    });
    indexer.when(multiplies, [&] { returnSums(context, work.sums); });
  });
}

}  // namespace ingot::kernel::cpu
