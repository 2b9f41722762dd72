// Products of bytes or bfloat16 on a matrix unit, which wants rows at a fixed distance. So a task copies a block of
// rows, unfolding any windows, and multiplies it by some panels of weights. The epilogue reads each block of sums back.
#include "codegen/cpu/block_product.hpp"

#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/words.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kLineBytes = 64;
/// That of register tiles, so that a decoder's two variants share their weights.
constexpr int64_t kPanelWidth = 2 * kBlockSide;

class BlockProduct {
 public:
  BlockProduct(Context& context, const BlockProductDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        type_(product_.sumType()),
        weights_(context, design.weights),
        depth_(design.depth) {}

  void write() {
    const Expr columns = product_.columns.extent();
    const int64_t blocks = design_.blocks;
    const Expr perTask = design_.blocksPerTask;
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    origin_ = product_.batch.at(task[0]);
    const Expr matrix = product_.matrixAt(context_, task[0]);
    firstRow_ = task[2] * kBlockSide;
    left_ = context_.reserveScratch(kBlockSide * depth_ * 4);
    sums_ = context_.scratch(type_, kBlockSide * kBlockSide);
    forRows([&](Expr row, const Point& start) { copyRow(row, start); });
    indexer_.loop(min(perTask, blocks - task[1] * perTask), [&](Expr number) {
      const Expr block = indexer_.bind(indexer_.integer(task[1] * perTask + number), blocks);
      const Val right = *weights_.addressOf({matrix, floorDiv(block, 2), 0, mod(block, 2) * kBlockSide});
      multiplyBlocks(context_, sums_, context_.scratchAt(DType::U32, left_), right, depth_, kPanelWidth);
      forPanelVectors(indexer_, block * kBlockSide, kBlockSide / context_.lanes(), columns,
                      [&](const PanelVectors& vectors) { finish(vectors); });
    });
  }

 private:
  /// Rows past the last hold anything, and their sums go unread.
  void forRows(const std::function<void(Expr row, const Point& start)>& body) {
    const Expr rows = product_.rows.extent();
    indexer_.loop(min(kBlockSide, rows - firstRow_),
                  [&](Expr row) { body(row, origin_ + product_.rows.at(indexer_.alias(firstRow_ + row, rows))); });
  }

  void copyRow(Expr row, const Point& start) {
    const Dimension& run = product_.summed.back();
    const int64_t piece = std::gcd(run.extent().value(), kLineBytes / 4 * design_.weights.stepsPerRow);
    const Dimension sum = product_.sum();
    const std::span outer = std::span(product_.summed).first(product_.summed.size() - 1);
    forPoints(indexer_, outer, run.at(0), [&](const Point& tap) {
      const auto copy = [&](Expr k) {
        const Point step = tap + run.at(k * piece);
        const Val elements = loadRun(indexer_, *leftRun(context_, product_, start + step), static_cast<int>(piece));
        const Expr place = row * sum.extent() + flatten(picked(step.position, sum.axes()), sum.shape());
        storeRun(indexer_, {context_.scratchAt(elements.type().element, left_), place}, elements);
      };
      indexer_.loop(floorDiv(run.extent(), piece), copy);
    });
  }

  Expr cellOf(Expr row, int64_t vector) const { return row * kBlockSide + vector * context_.lanes() + indexer_.lane(); }

  void finish(const PanelVectors& vectors) {
    forRows([&](Expr row, const Point& start) {
      for (const auto& [vector, lanes] : vectors) {
        Elements elements(context_, start + product_.columns.at(lanes.position, lanes.active));
        elements.define(product_.node->result(), load(indexer_, {sums_, cellOf(row, vector), 1, true}));
        elements.storeAll();
      }
    });
  }

  Context& context_;
  Indexer& indexer_;
  const BlockProductDesign& design_;
  const MatrixProduct& product_;
  DType type_;
  WeightReader weights_;
  /// In words.
  int64_t depth_;

  Point origin_;
  Expr firstRow_;
  /// Where the copied rows start in scratch memory.
  Expr left_;
  Val sums_;
};

/// Each task copies its rows again, but a narrow run of whole panels stays in the cache from one block of rows to the
/// next. Many threads cut the runs further.
int64_t preferredBlocks(int64_t rowBlocks, int64_t columnBlocks) {
  constexpr int64_t kFewestTasks = 12;
  const int64_t runs = divideUp(kFewestTasks, std::max<int64_t>(rowBlocks, 1));
  return std::min(columnBlocks, roundUp(divideUp(columnBlocks, runs), 2));
}

}  // namespace

std::optional<BlockProductDesign> decideBlockProduct(Decider& decider, const MatrixProduct& product) {
  const std::optional<DType> factors = wordTypeOf(decider, product);
  if (!factors || factors == DType::F16 || decider.target().vectorBytes != kLineBytes) return std::nullopt;
  const auto size = static_cast<int64_t>(byteSize(*factors));
  const bool fits = mod(product.sum().extent() * size, kLineBytes) == 0 &&
                    mod(product.summed.back().extent() * size, 4) == 0 && hasLeftRuns(decider, product);
  // The first variant packs the weights for all, and few rows lose far less by blocks than many do without them.
  const int64_t rows = std::max(decider.sizes().of(product.rows.extent()), Sizes().of(product.rows.extent()));
  const bool pays = decider.target().multipliesBlocks && rows >= kBlockSide / 2;
  if (!fits || !decider.chooseWhether("matrix unit", pays)) return std::nullopt;

  const PackedWeights weights = PackedWeights::of(decider, product, {kPanelWidth, factors, true});
  const int64_t depth = product.sum().extent().value() / weights.stepsPerRow;
  const int64_t blocks = divideUp(product.columns.extent().value(), kBlockSide);
  const Expr batch = product.batch.extent();
  const Expr rowBlocks = ceilDiv(product.rows.extent(), kBlockSide);
  const int64_t most =
      decider.choose("column blocks", preferredBlocks(decider.sizes().of(rowBlocks), blocks), {1, 2, 4, 8, 16, 32});
  const Expr share = ceilDiv(divideUp(blocks, 2), partsFor(batch * rowBlocks, kTasksPerThread)) * 2;
  const Expr perTask = clamp(share, 1, most);
  const Tasks tasks{{batch, ceilDiv(blocks, perTask), rowBlocks}, perTask * (depth + kBlockSide) * 4};
  decider.estimate([tasks, bytes = weights.bytes()](const Sizes& sizes) {
    return cyclesWithWeights(tasks.totalCycles(sizes), bytes);
  });
  return BlockProductDesign{product, weights, depth, blocks, perTask, tasks};
}

void multiplyBlocks(Context& context, Val sums, Val left, Val right, int64_t depth, int64_t width) {
  const DType type = sums.type().element;
  if (context.target().multipliesBlocks) {
    context.writer().effect(Op::MultiplyBlocks, {type}, {sums, left, right}, depth, {static_cast<int>(width)});
    return;
  }
  Indexer& indexer = context.indexer();
  const TileShape shape{8, kBlockSide / context.lanes()};
  const auto columnsOf = [&](int64_t vector) { return vector * context.lanes() + indexer.lane(); };
  indexer.loop(kBlockSide / shape.rows, [&](Expr tile) {
    const RegisterTile cells(
        shape, [&](int64_t, int64_t) { return splat(context.writer().constant({type, 0}), context.lanes()); });
    indexer.loop(depth, [&](Expr k) {
      cells.addProducts(
          [&](int64_t row) { return load(indexer, {left, (tile * shape.rows + row) * depth + k, 1, true}); },
          [&](int64_t vector) { return load(indexer, {right, k * width + columnsOf(vector), 1, true}); });
    });
    for (int64_t k = 0; k < shape.rows * shape.vectors; ++k) {
      const auto [row, vector] = std::div(k, shape.vectors);
      store(indexer, {sums, (tile * shape.rows + row) * kBlockSide + columnsOf(vector)}, cells.at(row, vector));
    }
  });
}

void write(Context& context, const BlockProductDesign& design) { BlockProduct(context, design).write(); }

}  // namespace ingot::kernel::cpu
