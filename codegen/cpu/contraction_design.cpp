#include "codegen/cpu/contraction.hpp"
#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/widened_rows.hpp"
#include "codegen/cpu/words.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

class Designer {
 public:
  Designer(Decider& decider, const MatrixProduct& product)
      : decider_(decider),
        target_(decider.target()),
        sizes_(decider.sizes()),
        product_(product),
        rows_(product.rows.extent()),
        columns_(product.columns.extent()),
        design_{product} {}

  std::variant<ContractionDesign, SplitProductDesign> run() && {
    chooseTile();
    PackedWeights::canHold(product_) ? chooseWeights() : choosePanel();
    if (splits()) return decideSplitProduct(decider_, product_, *design_.weights);
    if (design_.weights) chooseDecoding();
    chooseSlabs();
    chooseBlocks();
    const Expr turns = design_.sum.turns();
    design_.looksAhead = turns.isConstant() && turns != 0 && columns_.isConstant() && rows_ != 1 &&
                         decider_.chooseWhether("look ahead", outgrowsCache(decider_));
    design_.fetchesWeights = !findsWeightsCached(decider_);
    if (!design_.words)
      design_.widenedPiece = WidenedRows::pieceFor(decider_, product_, design_.slabDepth * design_.stepsPerTurn());
    design_.sweep =
        sweepOfProduct(decider_, product_, design_.tiling.blockSize() * design_.parts, panels() * design_.parts);
    decider_.estimate(estimate());
    return std::move(design_);
  }

 private:
  Expr panels() const { return ceilDiv(columns_, design_.width); }
  /// The multiply-adds that a vector of sums takes in a turn.
  int64_t productsPerTurn() const { return design_.words ? 1 : design_.stepsPerTurn(); }
  /// What the tiles read of a panel in one turn.
  int64_t turnBytes() const {
    return design_.width * static_cast<int64_t>(byteSize(product_.sumType())) * productsPerTurn();
  }

  bool wouldSplit(const Sizes& sizes) const {
    const Shape products = {product_.batch.extent(), rows_, product_.sum().extent(), columns_};
    return canSplit(decider_, product_) &&
           splittingPays(target_, sizes, product_, sizes.countOf(products) / (1.75 * lanesOf(decider_)));
  }

  /// It comes after the choices that pack the weights, so that each variant has its own say.
  bool splits() {
    if (!canSplit(decider_, product_) || design_.words || design_.width % kBlockSide != 0) return false;
    return decider_.chooseWhether(kSplitOption, wouldSplit(sizes_));
  }

  void chooseTile() {
    TileShape& tile = design_.tile;
    const std::optional<Expr> rowStride = product_.rows.strideIn(product_.lhs.offset);
    const bool oneAddress = rowStride && rowStride->isConstant() && product_.lhs.mask == 1;
    // One row takes the panels that any number of rows would, so that the variants of a decoder share their weights.
    const bool anyHeight = !rows_.isConstant() || rows_ == 1;
    const Expr height = anyHeight ? Expr::symbol("rows", {0, INT32_MAX}) : rows_;
    const bool isNarrow = sizes_.of(columns_) <= lanesOf(decider_);
    const Expr width = isNarrow ? sizes_.of(columns_) : columns_;
    tile = fastestTile(target_, lanesOf(decider_), height, width, oneAddress && !anyHeight ? 12 : 8);
    // Rows that lie far apart meet in one set of the cache, and one vector gives them too little work to hide that.
    if (isNarrow && !columns_.isConstant()) tile.rows = 4;
    if (tile.vectors % 2 != 0 && wouldSplit(sizes_.with(threadCount(), 1))) tile = {8, 2};
    tile.rows = decider_.choose("rows", rows_ == 1 ? 1 : tile.rows, {1, 2, 3, 4, 5, 6, 8});
    tile.vectors = decider_.choose("vectors", tile.vectors, {1, 2, 3, 4});
    design_.width = tile.vectors * lanesOf(decider_);
  }

  bool weightsStayCached() const {
    const auto size = static_cast<int64_t>(byteSize(design_.words.value_or(product_.weights->operand.dtype())));
    return (product_.sum().extent() * columns_).value() * size <= target_.cacheBytes / 2;
  }

  void chooseWeights() {
    const Weights& weights = *product_.weights;
    design_.words = wordTypeOf(decider_, product_);
    std::optional<DType> narrowed = design_.words ? design_.words : halfTypeOf(decider_.fused().precision);
    if (!narrowed && !weights.isEncoded && weights.exactHalf && decider_.chooseWhether("narrow", !weightsStayCached()))
      narrowed = weights.exactHalf;
    design_.weights = PackedWeights::of(decider_, product_, {design_.width, narrowed, design_.words.has_value()});
  }

  void chooseDecoding() {
    design_.decodesFirst = design_.weights->needsDecoding &&
                           decider_.chooseWhether("decode first", sizes_.of(rows_) > 2 * design_.tile.rows);
    design_.hasSmallBlocks = weightsStayCached() && !design_.decodesFirst;
  }

  /// A panel pays if several tiles read it, and is no help where it would be mostly padding.
  void choosePanel() {
    const Index at = anyIndex(product_.domain);
    const auto source = sourceOf(decider_, product_.node->inputs[1], product_.rhsIndex({at}));
    if (!source || (columns_ != 1 && product_.columns.strideIn(source->offset) != Expr(1))) return;
    const bool isReadOnce = sizes_.of(rows_) <= design_.tile.rows;
    design_.readsInPlace =
        decider_.chooseWhether("in place", sizes_.of(columns_) <= (isReadOnce ? design_.width : lanesOf(decider_) / 2));
  }

  void chooseSlabs() {
    const int64_t steps = design_.stepsPerTurn();
    // Short steps leave the core no room to decode the loop's own instructions. On NEON four steps also share a load.
    design_.sum = {product_, steps, target_.vectorBytes < 64 && steps == 1 ? 4 : 1};
    const Expr turns = design_.sum.turns();
    design_.slabDepth = turns.isConstant() && turns != 0 ? chooseSlabDepth() : turns;
    design_.slabs = design_.slabDepth == turns ? 1 : floorDiv(turns, design_.slabDepth);
  }

  int64_t chooseSlabDepth() {
    // Each slab's float16 sums are added in float32.
    const int64_t most = design_.words == DType::F16 ? product_.node->as<op::Contract>()->halfSumSteps / 2 : INT64_MAX;
    const std::vector<int64_t> depths =
        filtered(design_.sum.slabDepths(), [&](int64_t depth) { return depth <= most; });
    const int64_t fitting = std::max(target_.cacheBytes / 3 / turnBytes(), depths.front());
    const int64_t deepest = *std::prev(std::ranges::upper_bound(depths, fitting));
    const bool pays = deepest * 4 >= fitting && sizes_.of(rows_) > design_.tile.rows;
    return decider_.choose("slab depth", pays ? deepest : depths.back(), depths);
  }

  int64_t preferredBlockRows() const {
    constexpr int64_t kLeastTaskCycles = 4000;
    constexpr int64_t kMostRows = 256;
    constexpr int64_t kFewestTasks = 8;
    const int64_t height = design_.tile.rows;
    const int64_t panelBytes = std::max<int64_t>(sizes_.of(design_.sum.turns()), 1) * turnBytes();
    // Weights that stay in the cache cost nothing to pass over again, so the rows stay in the first level instead.
    if (design_.hasSmallBlocks)
      return roundUp(divideUp(2 * kLeastTaskCycles, panelBytes / target_.vectorBytes), height);
    const int64_t cached = std::clamp(target_.cacheBytes / (panelBytes / design_.width), kMostRows / 2, kMostRows);
    const int64_t blocks = divideUp(kFewestTasks, std::max<int64_t>(sizes_.of(product_.batch.extent() * panels()), 1));
    const int64_t shared = roundUp(divideUp(sizes_.of(rows_), blocks), height);
    return roundUp(rows_.isConstant() ? std::clamp<int64_t>(shared, 48, cached) : cached, height);
  }

  void chooseBlocks() {
    const Expr batch = product_.batch.extent();
    const Tiling whole = Tiling::evenBlocks(rows_, design_.tile.rows,
                                            decider_.choose("block rows", preferredBlockRows(), {1, 7, 24, 64, 128}));
    // The parts of a block are neighbouring tasks, so one thread tends to get those that share a panel.
    const bool isOneTile = whole.tilesPerBlock == 1 || rows_.bounds().hi <= design_.tile.rows;
    const Expr parts =
        isOneTile ? 1 : min(partsFor(batch * whole.blocks() * panels(), kTasksPerThread), whole.tilesPerBlock);
    design_.parts = parts;
    design_.tiling = whole.cutInto(parts);
    const Expr vectors = design_.sum.turns() * (turnBytes() / target_.vectorBytes);
    design_.tasks = {{batch, ceilDiv(design_.tiling.blocks(), parts), panels(), parts},
                     max(floorDiv(min(rows_, design_.tiling.blockSize()) * vectors, 2), vectors * 4)};
  }

  Estimate estimate() const {
    const Shape turns = {product_.batch.extent(), design_.sum.turns()};
    const Shape packed = concatenated(turns, {panels(), turnBytes()});
    // A task writes its panel and reads it again.
    const Shape rhsBytes = design_.weights ? Shape{static_cast<int64_t>(design_.weights->bytes())}
                           : design_.readsInPlace
                               ? concatenated(turns, {columns_, floorDiv(turnBytes(), design_.width)})
                               : concatenated(packed, {2});
    // Masks, and a stride that the prefetcher may not follow.
    const double drag = design_.readsInPlace ? 1.5 : 1;
    // A weight is decoded in about two cycles: by each tile, or else once and stored.
    const double decoding = design_.weights && design_.weights->needsDecoding ? 2 : 0;
    return [=, target = target_, lanes = lanesOf(decider_), tile = design_.tile, rows = rows_, columns = columns_,
            steps = static_cast<double>(productsPerTurn()), once = design_.decodesFirst](const Sizes& sizes) {
      const int64_t decodes = (once ? 2 : divideUp(sizes.of(rows), tile.rows)) * divideUp(sizes.of(columns), lanes);
      const double step = (drag * stepCycles(target, lanes, tile, sizes.of(rows), sizes.of(columns))) +
                          (decoding * static_cast<double>(decodes) / 2);
      return cyclesWithWeights(sizes.countOf(turns) * steps * step, sizes.countOf(rhsBytes));
    };
  }

  Decider& decider_;
  const Target& target_;
  const Sizes& sizes_;
  const MatrixProduct& product_;
  Expr rows_;
  Expr columns_;
  ContractionDesign design_;
};

}  // namespace

std::variant<ContractionDesign, SplitProductDesign> decideContraction(Decider& decider, const MatrixProduct& product) {
  return Designer(decider, product).run();
}

}  // namespace ingot::kernel::cpu
