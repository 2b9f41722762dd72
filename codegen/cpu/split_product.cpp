// Float32 products by weights, in parts. A task splits a slab of its rows, and then each panel of weights while the
// unit multiplies the one before, so the package holds each weight once.
#include "codegen/cpu/split_product.hpp"

#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/matrix_unit.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/split_blocks.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

using parts::kPartWords;
using parts::kWords;

class SplitProduct {
 public:
  SplitProduct(Context& context, const SplitProductDesign& design)
      : context_(context),
        writer_(context.writer()),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        weights_(context, design.weights),
        width_(design.weights.form.panelWidth),
        depth_(product_.sum().extent().value()) {}

  void write() {
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    origin_ = product_.batch.at(task[0]);
    matrix_ = product_.matrixAt(context_, task[0]);
    const Expr blockRows = design_.tiling.blockSize();
    firstRow_ = task[1] * blockRows;
    rows_ = named(clamp(product_.rows.extent() - firstRow_, 0, blockRows), blockRows);
    firstPanel_ = task[2] * design_.panelsPerTask;
    panels_ = named(min(design_.panelsPerTask, design_.weights.panels - firstPanel_), design_.weights.panels);
    left_ = context_.scratch(DType::U32, blockRows * design_.slabSteps * parts::kCount * kWords);
    right_ = context_.scratch(DType::U32, 2 * width_ * design_.slabSteps * design_.weightParts * kWords);
    sums_ = context_.scratch(
        DType::F32, design_.slabs() == 1 ? 2 * kBlockSide * kBlockSide : blockRows * design_.panelsPerTask * width_);

    tiles_ = named(ceilDiv(rows_, kBlockSide), design_.tiling.tilesPerBlock);

    indexer_.loop(design_.slabSteps, [&](Expr step) {
      indexer_.loop(blocksInPanel(), [&](Expr block) { splitWeights({0, 0, 0}, block, step, 0, kWords); });
    });
    indexer_.loop(design_.slabs(), [&](Expr slab) {
      slab_ = slab;
      steps_ = min(design_.slabSteps, design_.steps - slab * design_.slabSteps);
      indexer_.loop(rows_, [&](Expr row) { splitRow(row); });
      overlapBlocks(context_, panels_ * tiles_ * blocksInPanel(), steps_, [&](Expr number) { return workOf(number); });
    });
    if (design_.sweep) noteSweep(context_, *design_.sweep);
  }

 private:
  /// One slab of one of the task's panels.
  struct Piece {
    Expr slab;
    Expr number;
    /// Which half of the scratch memory has its parts.
    Expr side;
  };

  Piece after(const Piece& piece) {
    const Expr wraps = lessEqual(panels_, piece.number + 1);
    return {named(piece.slab + wraps, design_.slabs() + 1),
            named((1 - wraps) * (piece.number + 1), design_.weights.panels), 1 - piece.side};
  }
  int64_t blocksInPanel() const { return width_ / kBlockSide; }
  Expr hasColumns(const Piece& piece, Expr block) {
    const Expr columns = product_.columns.extent();
    return mod(columns, width_) == 0 ? 1 : less(panelAt(piece.number) * width_ + block * kBlockSide, columns);
  }
  Val weightPartsAt(const Piece& piece, Expr block) {
    return indexer_.advance(
        right_, (piece.side * blocksInPanel() + block) * design_.slabSteps * design_.weightParts * kPartWords);
  }

  Expr named(Expr size, Expr most) {
    return size.isConstant() ? size : indexer_.bind(indexer_.integer(size), most + 1);
  }
  Expr panelAt(Expr number) { return indexer_.alias(firstPanel_ + number, design_.weights.panels); }
  Point startOf(Expr row) {
    return origin_ + product_.rows.at(indexer_.alias(firstRow_ + row, product_.rows.extent()));
  }
  int64_t vectorsIn(int64_t elements) const { return elements / context_.lanes(); }
  Expr lanesAt(int64_t vector) const { return vector * context_.lanes() + indexer_.lane(); }

  /// `factorAt` takes the number of a run of kWords elements, and the sum may end before a step's second.
  void storeWords(Val address, Expr offset, int64_t count, Expr slab, Expr step,
                  const std::function<Val(Expr)>& factorAt) {
    const int64_t runs = depth_ / kWords;
    const Expr first = (slab * design_.slabSteps + step) * 2;
    const Val low = factorAt(indexer_.alias(first, runs));
    Val high = factorAt(indexer_.alias(runs % 2 == 0 ? first + 1 : min(first + 1, runs - 1), runs));
    if (runs % 2 != 0) high = select(indexer_.boolean(less(first + 1, runs)), high, high.like(0));
    storeParts(indexer_, {address, offset + step * count * kPartWords}, count, low, high);
  }

  Val leftAt(const Point& point) {
    const Val factor = Elements(context_, {}).at(product_.node->inputs[0], product_.lhsIndex(point));
    return splat(apply(ScalarOp::Cast, {factor}, DType::F32), context_.lanes());
  }

  Val weightAt(Expr panel, Expr step, Expr column) const {
    return splat(apply(ScalarOp::Cast, {weights_.at({matrix_, panel, step, column})}, DType::F32), context_.lanes());
  }

  /// Rows past the last hold anything, and their sums go unread.
  void splitRow(Expr row) {
    const Dimension& run = product_.summed.back();
    const Axes all = product_.sum().axes();
    const Dimension outer(product_.domain, {all.begin(), all.end() - std::ssize(run.axes())});
    const int64_t runsInEach = run.extent().value() / kWords;
    const Point start = startOf(row);
    const Expr offset =
        floorDiv(row, kBlockSide) * design_.slabSteps * parts::kCount * kPartWords + mod(row, kBlockSide) * kWords;
    indexer_.loop(steps_, [&](Expr step) {
      for (int64_t vector = 0; vector < vectorsIn(kWords); ++vector) {
        storeWords(left_, offset + lanesAt(vector), parts::kCount, slab_, step, [&](Expr number) {
          return leftAt(start + outer.at(floorDiv(number, runsInEach)) +
                        run.at(mod(number, runsInEach) * kWords + lanesAt(vector)));
        });
      }
    });
  }

  /// Some words of one step.
  void splitWeights(const Piece& piece, Expr block, Expr step, Expr firstWord, Expr words) {
    const Val address = weightPartsAt(piece, block);
    indexer_.loop(words, [&](Expr k) {
      const Expr word = indexer_.alias(firstWord + k, kWords);
      for (int64_t column = 0; column < kBlockSide; column += context_.lanes()) {
        storeWords(address, rightWordsAt(indexer_, word, column), design_.weightParts, piece.slab, step, [&](Expr run) {
          return weightAt(panelAt(piece.number), run * kWords + word, block * kBlockSide + column + indexer_.lane());
        });
      }
    });
  }

  /// Where one block's share of a piece's weights starts.
  Val shareOfWeights(const Piece& piece, Expr sharer) {
    const int64_t slabDepth = design_.slabSteps * kSplitDepth;
    const Val panel = *weights_.addressOf({matrix_, firstPanel_ + piece.number, 0, 0});
    const int64_t share = design_.slabSteps * design_.linesAhead * elementsInLine(panel);
    const Expr within = min(sharer * share, std::max<int64_t>(slabDepth * width_ - share, 0));
    return indexer_.advance(panel, less(piece.slab, design_.slabs()) * piece.slab * slabDepth * width_ + within);
  }

  /// Its steps also split their share of the next piece, and fetch that of the one after.
  BlockWork workOf(Expr number) {
    const Expr tiles = max(tiles_, 1);
    const Expr block = mod(number, blocksInPanel());
    const Expr tile = named(mod(floorDiv(number, blocksInPanel()), tiles), design_.tiling.tilesPerBlock);
    const Expr panel = named(floorDiv(floorDiv(number, blocksInPanel()), tiles), design_.weights.panels);
    const Piece piece{slab_, panel, named(mod(slab_ * panels_ + panel, 2), 1)};
    const Piece next = after(piece);
    const Val ahead = shareOfWeights(after(next), tile * blocksInPanel() + block);
    const Expr firstWord = named(floorDiv(tile * kWords, tiles), kWords);
    const Expr words = named(floorDiv((tile + 1) * kWords, tiles) - firstWord, kWords);
    const Val sums =
        indexer_.advance(sums_, (design_.slabs() == 1 ? mod(number, 2) : number) * kBlockSide * kBlockSide);
    const Expr rows = named(hasColumns(piece, block) * clamp(rows_ - tile * kBlockSide, 0, kBlockSide), kBlockSide);
    const auto multiply = [=, this](Expr step) {
      addStep(
          context_,
          {sums, indexer_.advance(left_, (tile * design_.slabSteps + step) * parts::kCount * kPartWords),
           indexer_.advance(weightPartsAt(piece, block), step * design_.weightParts * kPartWords), design_.weightParts,
           indexer_.advance(ahead, step * design_.linesAhead * elementsInLine(ahead)), design_.linesAhead},
          rows);
      indexer_.when(both(less(next.slab * design_.slabSteps + step, design_.steps), hasColumns(next, block)),
                    [&] { splitWeights(next, block, step, firstWord, words); });
    };
    const auto finish = [=, this](Expr first, Expr count) {
      forPanelVectors(indexer_, panelAt(panel) * width_ + block * kBlockSide, vectorsIn(kBlockSide),
                      product_.columns.extent(), [&](const PanelVectors& vectors) {
                        indexer_.loop(count, [&](Expr k) {
                          settleRow(tile * kBlockSide + first + k, indexer_.advance(sums, (first + k) * kBlockSide),
                                    panelAt(panel), block, vectors);
                        });
                        finishRows(
                            context_, sums, first, count, [&](Expr row) { return startOf(tile * kBlockSide + row); },
                            product_.columns, vectors);
                      });
    };
    return {sums, less(0, slab_), multiply, equal(slab_ + 1, design_.slabs()) * rows, finish};
  }

  /// Leaves the row's true sums.
  void settleRow(Expr row, Val sums, Expr panel, Expr block, const PanelVectors& vectors) {
    const Point start = startOf(row);
    const auto sumAt = [&](int64_t vector) { return Access{sums, lanesAt(vector), 1, true}; };
    std::optional<Val> checksum;
    for (const auto& [vector, lanes] : vectors) {
      const Val sum = load(indexer_, sumAt(vector));
      store(indexer_, sumAt(vector), unscaled(sum));
      const Val counted = lanes.active == 1 ? sum : select(indexer_.boolean(lanes.active), sum, sum.like(0));
      checksum = checksum ? *checksum + counted : counted;
    }
    writer_.branch(anyNotFinite(*checksum), [&] {
      const RegisterTile plain({1, std::ssize(vectors)},
                               [&](int64_t, int64_t) { return splat(sums.like(0), context_.lanes()); });
      indexer_.loop(depth_, [&](Expr step) {
        plain.addProducts(
            [&](int64_t) { return leftAt(start + product_.sum().at(step)); },
            [&](int64_t k) { return weightAt(panel, step, block * kBlockSide + lanesAt(vectors[k].first)); });
      });
      for (int64_t k = 0; k < std::ssize(vectors); ++k) store(indexer_, sumAt(vectors[k].first), plain.at(0, k));
    });
  }

  Context& context_;
  Writer& writer_;
  Indexer& indexer_;
  const SplitProductDesign& design_;
  const MatrixProduct& product_;
  WeightReader weights_;
  /// Of a panel.
  int64_t width_;
  int64_t depth_;

  Point origin_;
  Expr matrix_;
  Expr firstRow_;
  Expr rows_;
  Expr tiles_;
  Expr firstPanel_;
  Expr panels_;
  Expr slab_;
  /// In that slab.
  Expr steps_;
  // In scratch memory.
  Val left_;
  Val right_;
  Val sums_;
};

}  // namespace

void write(Context& context, const SplitProductDesign& design) { SplitProduct(context, design).write(); }

}  // namespace ingot::kernel::cpu
