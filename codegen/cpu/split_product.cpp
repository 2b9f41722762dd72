// Float32 products on a matrix unit for bfloat16. Each factor is the sum of three parts, and the six largest of their
// nine products are summed in float32; the others are below its rounding.
//
// A task splits a slab of its rows, and then each panel of weights while the unit multiplies the one before, so the
// package holds each weight once.
// The unit takes subnormal numbers for 0, and an infinity has no parts. A row whose sums could show either is summed
// again plainly.
#include "codegen/cpu/split_product.hpp"

#include <bit>
#include <cmath>

#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/matrix_unit.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

using parts::kPartWords;
using parts::kWords;

constexpr double kHighHalf = 0xffff0000;
/// Beside moderate weights, nothing that matters is flushed unless a row has an element below the first of these, and
/// a sum below the second.
constexpr float kTinyFactor = 0x1p-36F;
constexpr double kTinySum = 0x1p-56;

Val bitsOf(Val x) { return reinterpret(x, DType::U32); }

/// As the high halves of words. The last is what the others leave, which `count` parts are known to hold.
Vals partsOf(Val x, int64_t count) {
  Vals found;
  while (std::ssize(found) + 1 < count) {
    const Val bits = bitsOf(x) + 0x8000;
    x = x - reinterpret(found.emplace_back(bits & bits.like(kHighHalf)), DType::F32);
  }
  const Val bits = bitsOf(x);
  // A subnormal number or a NaN may have more bits.
  found.push_back(bits & bits.like(kHighHalf));
  return found;
}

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
    floors_ = context_.scratch(DType::F32, blockRows);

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

  /// A word pairs two elements that are kWords apart in the sum, so that no lane has to move. `factorAt` takes the
  /// number of a run of kWords elements, and the sum may end before a step's second.
  void storeWords(Val address, Expr offset, int64_t count, Expr slab, Expr step,
                  const std::function<Val(Expr)>& factorAt) {
    const int64_t runs = depth_ / kWords;
    const Expr first = (slab * design_.slabSteps + step) * 2;
    const Val low = factorAt(indexer_.alias(first, runs));
    Val high = factorAt(indexer_.alias(runs % 2 == 0 ? first + 1 : min(first + 1, runs - 1), runs));
    if (runs % 2 != 0) high = select(indexer_.boolean(less(first + 1, runs)), high, high.like(0));
    const Vals lows = partsOf(low, count);
    const Vals highs = partsOf(high, count);
    for (int64_t part = 0; part < count; ++part)
      store(indexer_, {address, offset + (step * count + part) * kPartWords}, (lows[part] >> 16) | highs[part]);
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
    // One less than the bits of a size, so that 0 is the greatest.
    const Val least = writer_.variable(splat(writer_.constant({DType::U32, UINT32_MAX}), context_.lanes()));
    indexer_.loop(steps_, [&](Expr step) {
      for (int64_t vector = 0; vector < vectorsIn(kWords); ++vector) {
        storeWords(left_, offset + lanesAt(vector), parts::kCount, slab_, step, [&](Expr number) {
          const Val x = leftAt(start + outer.at(floorDiv(number, runsInEach)) +
                               run.at(mod(number, runsInEach) * kWords + lanesAt(vector)));
          writer_.set(least, binary(ScalarOp::Min, writer_.get(least), (bitsOf(x) << 1) - 1));
          return x;
        });
      }
    });
    const Val hasTiny = any(writer_.get(least) < 2.0 * std::bit_cast<uint32_t>(kTinyFactor));
    const Val none = writer_.constant({DType::F32, 0});
    const Access floor{floors_, row, 1, true};
    const Val before =
        design_.slabs() == 1 ? none : select(indexer_.boolean(equal(slab_, 0)), none, load(indexer_, floor));
    storeRun(indexer_, floor, select(hasTiny, none.like(kTinySum), before));
  }

  /// Some words of one step.
  void splitWeights(const Piece& piece, Expr block, Expr step, Expr firstWord, Expr words) {
    const Val address = weightPartsAt(piece, block);
    indexer_.loop(words, [&](Expr k) {
      const Expr word = indexer_.alias(firstWord + k, kWords);
      for (int64_t column = 0; column < kBlockSide; column += context_.lanes()) {
        const Expr offset = (column / kWords * kWords + word) * kWords + column % kWords + indexer_.lane();
        storeWords(address, offset, design_.weightParts, piece.slab, step, [&](Expr run) {
          return weightAt(panelAt(piece.number), run * kWords + word, block * kBlockSide + column + indexer_.lane());
        });
      }
    });
  }

  /// Where one block's share of a piece's weights starts.
  Val shareOfWeights(const Piece& piece, Expr sharer) {
    const int64_t slabDepth = design_.slabSteps * 2 * kWords;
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
    const auto addStep = [=, this](Expr step) {
      multiply({sums, indexer_.advance(left_, (tile * design_.slabSteps + step) * parts::kCount * kPartWords),
                indexer_.advance(weightPartsAt(piece, block), step * design_.weightParts * kPartWords),
                indexer_.advance(ahead, step * design_.linesAhead * elementsInLine(ahead))},
               rows);
      indexer_.when(both(less(next.slab * design_.slabSteps + step, design_.steps), hasColumns(next, block)),
                    [&] { splitWeights(next, block, step, firstWord, words); });
    };
    const auto finish = [=, this](Expr first, Expr count) {
      forPanelVectors(indexer_, panelAt(panel) * width_ + block * kBlockSide, vectorsIn(kBlockSide),
                      product_.columns.extent(), [&](const PanelVectors& vectors) {
                        indexer_.loop(count, [&](Expr k) {
                          redoIfDoubtful(tile * kBlockSide + first + k,
                                         indexer_.advance(sums, (first + k) * kBlockSide), panelAt(panel), block,
                                         vectors);
                        });
                        finishRows(
                            context_, sums, first, count, [&](Expr row) { return startOf(tile * kBlockSide + row); },
                            product_.columns, vectors);
                      });
    };
    return {sums, less(0, slab_), addStep, equal(slab_ + 1, design_.slabs()) * rows, finish};
  }

  /// Takes the operands of MultiplyParts.
  void multiply(const Vals& operands, Expr rows) {
    if (!context_.target().multipliesBlocks)
      return indexer_.loop(rows, [&](Expr row) { multiplyInVectors(operands, row); });
    const auto onUnit = [&](int64_t count) {
      const std::vector pattern = {static_cast<int>(design_.weightParts), static_cast<int>(design_.linesAhead)};
      writer_.effect(Op::MultiplyParts, {DType::F32}, operands, count, pattern);
    };
    indexer_.when(
        less(kWords, rows), [&] { onUnit(kBlockSide); },
        [&] { indexer_.when(less(0, rows), [&] { onUnit(kWords); }); });
  }

  /// What MultiplyParts does for one row.
  void multiplyInVectors(const Vals& operands, Expr row) {
    const auto halvesOf = [](Val word) {
      return std::array{reinterpret(word << 16, DType::F32), reinterpret(word & word.like(kHighHalf), DType::F32)};
    };
    indexer_.loop(vectorsIn(kBlockSide), [&](Expr vector) {
      const Expr column = vector * context_.lanes();
      const Val more = writer_.variable(splat(writer_.constant({DType::F32, 0}), context_.lanes()));
      indexer_.loop(design_.weightParts, [&](Expr fromLast) {
        const Expr q = design_.weightParts - 1 - fromLast;
        indexer_.loop((parts::kCount - q) * kWords, [&](Expr k) {
          const Expr p = parts::kCount - 1 - q - floorDiv(k, kWords);
          const Expr word = mod(k, kWords);
          const auto x = halvesOf(load(indexer_, {operands[1], p * kPartWords + row * kWords + word, 1, true}));
          const Expr within =
              (floorDiv(column, kWords) * kWords + word) * kWords + mod(column, kWords) + indexer_.lane();
          const auto y = halvesOf(load(indexer_, {operands[2], q * kPartWords + within, 1, true}));
          writer_.set(more, writer_.get(more) + (x[0] * y[0] + x[1] * y[1]));
        });
      });
      const Access sum{operands[0], row * kBlockSide + column + indexer_.lane(), 1, true};
      store(indexer_, sum, load(indexer_, sum) + writer_.get(more));
    });
  }

  void redoIfDoubtful(Expr row, Val sums, Expr panel, Expr block, const PanelVectors& vectors) {
    const Point start = startOf(row);
    const auto sumAt = [&](int64_t vector) { return Access{sums, lanesAt(vector), 1, true}; };
    const Val floor = load(indexer_, {floors_, row, 1, true});
    std::optional<Val> isDoubtful;
    for (const auto& [vector, lanes] : vectors) {
      const Val size = unary(ScalarOp::Abs, load(indexer_, sumAt(vector)));
      const Val fails = indexer_.boolean(lanes.active) & !((size < HUGE_VAL) & (floor <= size));
      isDoubtful = isDoubtful ? *isDoubtful | fails : fails;
    }
    writer_.branch(any(*isDoubtful), [&] {
      const RegisterTile plain({1, std::ssize(vectors)},
                               [&](int64_t, int64_t) { return splat(floor.like(0), context_.lanes()); });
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
  /// For each row, the size below which a sum is not trusted.
  Val floors_;
};

}  // namespace

void write(Context& context, const SplitProductDesign& design) { SplitProduct(context, design).write(); }

}  // namespace ingot::kernel::cpu
