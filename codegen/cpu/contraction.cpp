// Matrix products and convolutions. A task multiplies a block of rows by one panel of columns.
//
// The left operand is read where it lies, one scalar at a time, so a convolution needs no unfolded copy. The panel is
// packed: when compiling if it is constant, and otherwise by the task. A long sum is cut into slabs that stay in the
// cache while every tile of the block passes over them, and meanwhile the next slab is fetched from memory. Narrow
// weights are decoded in registers, or once for each slab if many tiles need them.
#include "codegen/cpu/contraction.hpp"

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/panel.hpp"
#include "codegen/cpu/widened_rows.hpp"
#include "codegen/cpu/words.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

class Contraction {
 public:
  Contraction(Context& context, const ContractionDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        type_(product_.sumType()),
        rowCount_(product_.rows.extent()),
        columnCount_(product_.columns.extent()) {
    if (design.weights) weights_.emplace(context, *design.weights);
  }

  void write() {
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    matrix_ = product_.matrixAt(context_, task[0]);
    const Expr block = task[1] * design_.parts + task[3];
    block_ = design_.parts == 1 ? block : indexer_.bind(indexer_.integer(block), design_.tiling.blocks());
    panel_ = task[2];
    origin_ = product_.batch.at(task[0]);
    indexer_.when(less(block, design_.tiling.blocks()), [&] { writeBlock(); });
    if (design_.sweep) noteSweep(context_, *design_.sweep);
  }

 private:
  void writeBlock() {
    if (design_.looksAhead)
      lookahead_.emplace(
          context_, product_,
          Lookahead::Plan{origin_, design_.tiling, design_.width, design_.sum.turns(), design_.hasSmallBlocks});
    if (!weights_ && !design_.readsInPlace) packRightOperand();
    const Expr slabSteps = design_.slabDepth * design_.stepsPerTurn();
    if (design_.decodesFirst) copy_ = context_.scratch(type_, slabSteps * design_.width);
    if (design_.slabs != 1) partialSums_ = context_.scratch(type_, design_.tiling.blockSize() * design_.width);
    if (design_.widenedPiece)
      widened_.emplace(context_, product_, design_.tile.rows, slabSteps.value(), *design_.widenedPiece);
    indexer_.loop(design_.slabs, [&](Expr slab) {
      if (design_.decodesFirst) decode(slab);
      forTiles(indexer_, design_.tiling, block_, [&](const Tile& rows) { multiply(rows, slab); });
    });
  }

  Expr cellOf(Expr row, int64_t vector) const {
    return row * design_.width + vector * context_.lanes() + indexer_.lane();
  }
  Val asSummand(Val factor) const { return design_.words ? factor : apply(ScalarOp::Cast, {factor}, type_); }

  void packRightOperand() {
    const Dimension sum = product_.sum();
    const Matrix matrix{product_.node->inputs[1], sum.extent(), columnCount_, [&](Expr row, Expr column) {
                          return product_.rhsIndex(origin_ + sum.at(row) + product_.columns.at(column));
                        }};
    copy_ = context_.scratch(type_, panelSize(context_, matrix, design_.tile.vectors));
    packPanel(context_, matrix, panel_ * design_.width, design_.tile.vectors, copy_);
  }

  Val weightAt(Expr slab, Expr turn, int64_t step, int64_t vector) const {
    const Val weight = weights_->at({matrix_, panel_, slab * design_.slabDepth + turn, cellOf(0, vector)}, step);
    return splat(asSummand(weight), context_.lanes());
  }

  void decode(Expr slab) {
    const int64_t steps = design_.stepsPerTurn();
    indexer_.loop(design_.slabDepth, [&](Expr turn) {
      for (int64_t step = 0; step < steps; ++step) {
        for (int64_t vector = 0; vector < design_.tile.vectors; ++vector) {
          store(indexer_, {copy_, cellOf(turn * steps + step, vector)}, weightAt(slab, turn, step, vector));
        }
      }
    });
  }

  Val rightFactor(Expr slab, const Summation::Turn& turn, int64_t step, int64_t vector) const {
    if (weights_ && !design_.decodesFirst) return weightAt(slab, turn.number, step, vector);
    if (design_.readsInPlace) {
      const Lanes lanes = lanesFrom(indexer_, panel_ * design_.width + vector * context_.lanes(), columnCount_,
                                    mod(columnCount_, design_.width) != 0);
      const Index index = product_.rhsIndex(origin_ + turn.steps[step] + product_.columns.at(lanes.position));
      return splat(asSummand(Elements(context_, {}).at(product_.node->inputs[1], index, lanes.active)),
                   context_.lanes());
    }
    const Expr row = weights_ ? turn.number * design_.stepsPerTurn() + step : slab * design_.slabDepth + turn.number;
    return load(indexer_, {copy_, cellOf(row, vector), 1, true});
  }

  Val leftFactor(const Point& start, int64_t row, const Summation::Turn& turn, int64_t step) const {
    if (design_.words) return leftWord(context_, product_, start, turn.steps);
    if (widened_) return widened_->at(row, turn.number * design_.stepsPerTurn() + step);
    return asSummand(Elements(context_, {}).at(product_.node->inputs[0], product_.lhsIndex(start + turn.steps[step])));
  }

  /// The whole tiles of a block each fetch their share of the next slab, which follows this one in memory. Tiles that
  /// have too little work to hide that fetch their own slab a little ahead instead.
  void fetchWeights(const Tile& rows, Expr slab, Expr turn) {
    constexpr int64_t kBytesAhead = 2048;
    const std::optional<Val> start =
        weights_ ? weights_->addressOf({matrix_, panel_, slab * design_.slabDepth, 0}) : std::nullopt;
    if (!start) return;
    const auto elementBytes = static_cast<int64_t>(byteSize(start->type().element));
    const int64_t line = elementsInLine(*start);
    const auto fetch = [&](Expr offset) { prefetch(indexer_, {*start, offset}); };
    if (std::ssize(rows.positions) == design_.tile.rows && rowCount_.bounds().hi >= 2 * design_.tile.rows) {
      const Expr share = indexer_.bind(
          indexer_.integer(min(ceilDiv(design_.width, max(design_.tiling.wholeTilesIn(block_), 1)), line)), line + 1);
      // The panel after this one is likely another thread's, if threads are so many that blocks have parts.
      const Expr isOurs = either(equal(design_.parts, 1), less(slab + 1, design_.slabs));
      return fetch(isOurs * design_.slabDepth * design_.width +
                   (floorDiv(rows.start, design_.tile.rows) * design_.slabDepth + turn) * share);
    }
    if (rowCount_.bounds().lo >= 2 * design_.tile.rows || design_.decodesFirst) return;
    for (int64_t column = 0; column < design_.width; column += line)
      fetch(turn * design_.width + column + kBytesAhead / elementBytes);
  }

  void multiply(const Tile& rows, Expr slab) {
    const TileShape shape{std::ssize(rows.positions), design_.tile.vectors};
    const auto starts = mapped(rows.positions, [&](Expr row) { return origin_ + product_.rows.at(row); });
    const auto saved = [&] { return indexer_.advance(partialSums_, rows.start * design_.width); };
    const RegisterTile::Cell earlier = [&](int64_t row, int64_t vector) {
      if (design_.slabs == 1) return splat(context_.writer().constant({type_, 0}), context_.lanes());
      const Val address = addressOrZeros(indexer_.boolean(less(0, slab)), saved(), shape.rows * design_.width);
      return load(indexer_, {.address = address, .offset = cellOf(row, vector), .written = true});
    };
    if (widened_) widened_->fill(starts, slab);
    const bool inHalves = design_.words == DType::F16;
    const RegisterTile sums(shape, [&](int64_t row, int64_t vector) {
      return inHalves ? splat(context_.writer().constant({DType::F16, 0}), 2 * context_.lanes()) : earlier(row, vector);
    });
    const RegisterTile::Cell total = [&](int64_t row, int64_t vector) {
      return inHalves ? earlier(row, vector) + sumOfPairs(sums.at(row, vector)) : sums.at(row, vector);
    };
    const bool looksAhead = lookahead_ && shape.rows == design_.tile.rows;
    if (looksAhead) lookahead_->beforeTile(starts, panel_, equal(slab + 1, design_.slabs));
    design_.sum.forSlab(indexer_, slab, design_.slabDepth, [&](const Summation::Turn& turn) {
      if (design_.fetchesWeights) fetchWeights(rows, slab, turn.number);
      if (looksAhead)
        lookahead_->duringTurn(block_, panel_, rows, slab * design_.slabDepth + turn.number, starts[0] + turn.steps[0]);
      for (int64_t step = 0; step < (design_.words ? 1 : std::ssize(turn.steps)); ++step) {
        sums.addProducts([&](int64_t row) { return leftFactor(starts[row], row, turn, step); },
                         [&](int64_t vector) {
                           const Val factor = rightFactor(slab, turn, step, vector);
                           return design_.words ? withoutSpareFields(factor, *design_.words, turn.steps.size())
                                                : factor;
                         });
      }
    });
    const auto save = [&] {
      for (int64_t row = 0; row < shape.rows; ++row) {
        for (int64_t vector = 0; vector < shape.vectors; ++vector) {
          store(indexer_, {saved(), cellOf(row, vector)}, total(row, vector));
        }
      }
    };
    indexer_.when(equal(slab + 1, design_.slabs), [&] { finish(starts, total); }, save);
  }

  void finish(const std::vector<Point>& starts, const RegisterTile::Cell& sums) {
    forPanelVectors(
        indexer_, panel_ * design_.width, design_.tile.vectors, columnCount_, [&](const PanelVectors& vectors) {
          std::vector<Sum> all;
          for (int64_t row = 0; row < std::ssize(starts); ++row) {
            for (const auto& [vector, lanes] : vectors)
              all.push_back({starts[row] + product_.columns.at(lanes.position, lanes.active), sums(row, vector)});
          }
          finishSums(context_, all);
        });
  }

  Context& context_;
  Indexer& indexer_;
  const ContractionDesign& design_;
  const MatrixProduct& product_;
  DType type_;
  Expr rowCount_;
  Expr columnCount_;
  std::optional<WeightReader> weights_;
  std::optional<Lookahead> lookahead_;
  std::optional<WidenedRows> widened_;

  Expr matrix_;
  Expr block_;
  Expr panel_;
  Point origin_;
  /// In scratch memory: the panel of an operand that is not constant, or a decoded slab.
  Val copy_;
  Val partialSums_;
};

}  // namespace

void write(Context& context, const ContractionDesign& design) { Contraction(context, design).write(); }

}  // namespace ingot::kernel::cpu
