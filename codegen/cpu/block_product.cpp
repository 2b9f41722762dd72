// Products of bytes or bfloat16 on a matrix unit, which wants rows at a fixed distance. So a task copies a block of
// rows, unfolding any windows, and multiplies it by some panels of weights. The epilogue reads each block of sums back.
#include "codegen/cpu/block_product.hpp"

#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/matrix_unit.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/words.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// How deep a step of the unit is.
constexpr int64_t kStepBytes = parts::kWords * 4;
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
    const Expr perTask = design_.blocksPerTask;
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    origin_ = product_.batch.at(task[0]);
    matrix_ = product_.matrixAt(context_, task[0]);
    firstBlock_ = task[1] * perTask;
    rowBlock_ = task[2];
    rows_ = min(kBlockSide, product_.rows.extent() - rowBlock_ * kBlockSide);
    const Expr rowBlocks = ceilDiv(product_.rows.extent(), kBlockSide);
    linesAhead_ = indexer_.bind(indexer_.integer(ceilDiv(kBlockSide, max(rowBlocks, 2))), kBlockSide);
    left_ = context_.reserveScratch(kBlockSide * depth_ * 4);
    sums_ = context_.scratch(type_, 2 * kBlockSide * kBlockSide);
    indexer_.loop(rows_, [&](Expr row) { copyRow(row, startOf(row)); });
    overlapBlocks(context_, min(perTask, design_.blocks - firstBlock_), steps(),
                  [&](Expr number) { return workOf(number); });
  }

 private:
  int64_t steps() const { return depth_ / parts::kWords; }
  Point startOf(Expr row) {
    return origin_ + product_.rows.at(indexer_.alias(rowBlock_ * kBlockSide + row, product_.rows.extent()));
  }

  /// Rows past the last hold anything, and their sums go unread.
  BlockWork workOf(Expr number) {
    const Expr block = indexer_.bind(indexer_.integer(firstBlock_ + number), design_.blocks);
    const Val sums = indexer_.advance(sums_, mod(number, 2) * kBlockSide * kBlockSide);
    const Val right = *weights_.addressOf({matrix_, floorDiv(block, 2), 0, mod(block, 2) * kBlockSide});
    const auto addStep = [=, this](Expr step) {
      const Expr word = step * parts::kWords;
      addProduct(context_, sums,
                 {indexer_.advance(context_.scratchAt(DType::U32, left_), word), depth_,
                  indexer_.advance(right, word * kPanelWidth), kPanelWidth, parts::kWords});
      fetchWeights(number * steps() + step);
    };
    const auto finish = [=, this](Expr first, Expr count) {
      forPanelVectors(
          indexer_, block * kBlockSide, kBlockSide / context_.lanes(), product_.columns.extent(),
          [&](const PanelVectors& vectors) {
            finishRows(context_, sums, first, count, [&](Expr row) { return startOf(row); }, product_.columns, vectors);
          });
    };
    return {sums, 0, addStep, rows_, finish};
  }

  /// The blocks of rows, which are neighbouring tasks, each fetch their share of the next run of panels.
  void fetchWeights(Expr turn) {
    const Val next = indexer_.advance(*weights_.addressOf({matrix_, 0, 0, 0}),
                                      (firstBlock_ + design_.blocksPerTask) * kBlockSide * depth_);
    const Expr first = (rowBlock_ * design_.blocksPerTask * steps() + turn) * linesAhead_;
    indexer_.when(less(firstBlock_ + design_.blocksPerTask, design_.blocks), [&] {
      indexer_.loop(linesAhead_, [&](Expr line) { prefetch(indexer_, {next, (first + line) * elementsInLine(next)}); });
    });
  }

  void copyRow(Expr row, const Point& start) {
    const Dimension& run = product_.summed.back();
    const int64_t piece = std::gcd(run.extent().value(), parts::kWords * design_.weights.stepsPerRow);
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

  Context& context_;
  Indexer& indexer_;
  const BlockProductDesign& design_;
  const MatrixProduct& product_;
  DType type_;
  WeightReader weights_;
  /// In words.
  int64_t depth_;

  Point origin_;
  Expr matrix_;
  Expr firstBlock_;
  Expr rowBlock_;
  Expr rows_;
  /// How many cache lines of later weights each step asks for.
  Expr linesAhead_;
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
  if (!factors || factors == DType::F16 || decider.target().vectorBytes != kStepBytes) return std::nullopt;
  const auto size = static_cast<int64_t>(byteSize(*factors));
  const bool fits = mod(product.sum().extent() * size, kStepBytes) == 0 &&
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

void write(Context& context, const BlockProductDesign& design) { BlockProduct(context, design).write(); }

}  // namespace ingot::kernel::cpu
