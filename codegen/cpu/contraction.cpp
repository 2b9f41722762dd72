// Matrix products and convolutions. A task multiplies a block of rows by one panel of columns.
//
// The left operand is read where it lies, one scalar at a time, so a convolution needs no unfolded copy. The panel is
// packed: when compiling if it is constant, and otherwise by the task. A long sum is cut into slabs that stay in the
// cache while every tile of the block passes over them, and meanwhile the next slab is fetched from memory.
#include <ranges>

#include "codegen/cpu/panel.hpp"
#include "codegen/cpu/register_tile.hpp"
#include "codegen/cpu/tiling.hpp"
#include "codegen/matrix_product.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
constexpr int64_t kLongestUnrolledSum = 8;

class Contraction {
 public:
  Contraction(Context& context, const Processor& processor)
      : context_(context),
        processor_(processor),
        indexer_(context.indexer()),
        product_(context),
        type_(product_.node.types[0].dtype),
        elementBytes_(static_cast<int64_t>(byteSize(type_))),
        sum_(product_.sum()),
        rowCount_(product_.rows.extent()),
        columnCount_(product_.columns.extent()) {
    const std::optional<Expr> rowStride = product_.rows.strideIn(product_.lhs.offset);
    const bool oneAddress = rowStride && rowStride->isConstant() && product_.lhs.mask == 1;
    tile_ = fastestTile(processor, context.lanes(), rowCount_, columnCount_, oneAddress ? 12 : 8);
    tile_.rows = context.choose("rows", tile_.rows, {1, 2, 3, 4, 5, 6, 8});
    tile_.vectors = context.choose("vectors", tile_.vectors, {1, 2, 3, 4});
    width_ = tile_.vectors * context.lanes();
    slabDepth_ = chooseSlabDepth();
    slabs_ = slabDepth_ == sum_.extent() ? 1 : floorDiv(sum_.extent(), slabDepth_);
    tiling_ = Tiling::evenBlocks(rowCount_, tile_.rows, context.choose("block rows", preferredBlockRows(), {1, 7, 64}));
  }

  void write() {
    const Expr cycles = floorDiv(min(rowCount_, tiling_.blockSize()) * tile_.vectors * sum_.extent(), 2);
    const Index task = context_.tasks({product_.batch.extent(), tiling_.blocks(), ceilDiv(columnCount_, width_)},
                                      max(cycles, sum_.extent() * tile_.vectors * 4));
    origin_ = product_.batch.at(task[0]);
    block_ = task[1];
    firstColumn_ = task[2] * width_;
    const Val panel = obtainPanel(task[0], task[2]);
    if (slabs_ != 1) partialSums_ = context_.scratch(type_, tiling_.blockSize() * width_);
    indexer_.loop(slabs_, [&](Expr slab) {
      const Val weights = indexer_.advance(panel, slab * slabDepth_ * width_);
      forTiles(indexer_, tiling_, block_, [&](const Tile& rows) { multiply(rows, slab, weights); });
    });
  }

 private:
  /// A slab takes some inner dimensions whole, and an equal part of the next.
  Expr chooseSlabDepth() {
    if (!sum_.extent().isConstant() || sum_.extent() == 0) return sum_.extent();
    std::vector<int64_t> depths = {1};
    for (const Dimension& dimension : product_.summed | std::views::reverse) {
      const int64_t inner = depths.back();
      const int64_t extent = dimension.extent().value();
      for (int64_t parts = std::min<int64_t>(extent - 1, 1024); parts > 0; --parts) {
        if (extent % parts == 0) depths.push_back(inner * (extent / parts));
      }
    }
    const int64_t fitting = processor_.cacheBytes / 3 / (width_ * elementBytes_);
    const int64_t deepest = *std::prev(std::ranges::upper_bound(depths, fitting));
    const bool pays = deepest * 4 >= fitting && typicalValue(rowCount_) > tile_.rows;
    return context_.choose("slab depth", pays ? deepest : depths.back(), depths);
  }

  int64_t preferredBlockRows() const {
    constexpr int64_t kLeastTaskCycles = 4000;
    constexpr int64_t kMostRows = 256;
    constexpr int64_t kFewestTasks = 8;
    const int64_t depth = std::max<int64_t>(typicalValue(sum_.extent()), 1);
    const int64_t panels = std::max<int64_t>(divideUp(typicalValue(columnCount_), width_), 1);
    // Weights that stay in the cache cost nothing to pass over again, so the rows stay in the first level instead.
    if (isConstant(product_.node.inputs[1]) && panels * width_ * depth * elementBytes_ <= processor_.cacheBytes / 2) {
      return roundUp(divideUp(2 * kLeastTaskCycles, depth * tile_.vectors), tile_.rows);
    }
    const int64_t cached = std::clamp(processor_.cacheBytes / (depth * elementBytes_), kMostRows / 2, kMostRows);
    const int64_t blocks = divideUp(kFewestTasks, panels * std::max<int64_t>(typicalValue(product_.batch.extent()), 1));
    const int64_t shared = roundUp(divideUp(typicalValue(rowCount_), blocks), tile_.rows);
    return roundUp(rowCount_.isConstant() ? std::clamp<int64_t>(shared, 48, cached) : cached, tile_.rows);
  }

  Val obtainPanel(Expr batch, Expr panel) {
    const Value rhs = product_.node.inputs[1];
    if (const auto packing = product_.packedRhs(sum_, product_.columns, width_)) {
      fromMemory_ = true;
      return indexer_.advance(context_.addressOf(*packing),
                              (batch * ceilDiv(columnCount_, width_) + panel) * sum_.extent() * width_);
    }
    const Matrix matrix{rhs, sum_.extent(), columnCount_, [&](Expr row, Expr column) {
                          return product_.rhsIndex(origin_ + sum_.at(row) + product_.columns.at(column));
                        }};
    const Val scratch = context_.scratch(type_, panelSize(context_, matrix, tile_.vectors));
    packPanel(context_, matrix, firstColumn_, tile_.vectors, scratch);
    return scratch;
  }

  using Step = std::function<void(const Point& point, Expr depth)>;

  /// Walks the part of the summed dimensions that a slab covers.
  void forSlab(Expr slab, const Step& step) {
    Point start{Index(product_.domain.size())};
    if (slabs_ == 1) return forSum(product_.summed, start, 0, step);
    std::span<const Dimension> inner = product_.summed;
    // How many steps of the sum one position of the first inner dimension spans.
    for (int64_t span = sum_.extent().value();; inner = inner.subspan(1)) {
      const Dimension& outermost = inner.front();
      const int64_t perPosition = span / outermost.extent().value();
      const Expr first = floorDiv(mod(slab * slabDepth_, span), perPosition);
      if (perPosition > slabDepth_.value()) {
        start = start + outermost.at(first);
        span = perPosition;
        continue;
      }
      const auto walk = [&](Expr k) {
        forSum(inner.subspan(1), start + outermost.at(indexer_.alias(first + k, outermost.extent())), k, step);
      };
      return indexer_.loop(slabDepth_.value() / perPosition, walk, inner.size() == 1 ? unroll() : 1);
    }
  }

  void forSum(std::span<const Dimension> dimensions, const Point& start, Expr depth, const Step& step) {
    if (dimensions.empty()) return step(start, depth);
    const Expr extent = dimensions[0].extent();
    const auto walk = [&](Expr k) {
      forSum(dimensions.subspan(1), start + dimensions[0].at(k), depth * extent + k, step);
    };
    if (dimensions.size() > 1) return indexer_.loop(extent, walk);
    if (!extent.isConstant() || extent.value() > kLongestUnrolledSum) return indexer_.loop(extent, walk, unroll());
    for (int64_t k = 0; k < extent.value(); ++k) walk(k);
  }

  /// Short steps leave the core no room to decode the loop's own instructions.
  int unroll() const { return processor_.vectorRegisters < 32 ? 4 : 1; }

  /// The whole tiles of a block each fetch their share of the next slab, which follows this one in memory. Tiles that
  /// have too little work to hide that fetch their own slab a little ahead instead.
  void prefetch(const Tile& rows, Val weights, Expr depth) {
    constexpr int64_t kBytesAhead = 2048;
    const int64_t line = kCacheLine / elementBytes_;
    const auto fetch = [&](Val address) { context_.writer().effect(Op::Prefetch, {}, {address}, 2); };
    if (std::ssize(rows.positions) == tile_.rows && rowCount_.bounds().hi >= 2 * tile_.rows) {
      const Expr share =
          indexer_.bind(indexer_.integer(min(ceilDiv(width_, max(tiling_.wholeTilesIn(block_), 1)), line)), line + 1);
      const Expr done = floorDiv(rows.start, tile_.rows) * slabDepth_ + depth;
      return fetch(indexer_.advance(weights, slabDepth_ * width_ + done * share));
    }
    if (rowCount_.bounds().lo >= 2 * tile_.rows) return;
    for (int64_t column = 0; column < width_; column += line) {
      fetch(indexer_.advance(weights, depth * width_ + column + kBytesAhead / elementBytes_));
    }
  }

  void multiply(const Tile& rows, Expr slab, Val weights) {
    const int lanes = context_.lanes();
    const TileShape shape{std::ssize(rows.positions), tile_.vectors};
    const auto starts = mapped(rows.positions, [&](Expr row) { return origin_ + product_.rows.at(row); });
    const auto cellOf = [&](int64_t row, int64_t vector) { return row * width_ + vector * lanes + indexer_.lane(); };
    const auto saved = [&] { return indexer_.advance(partialSums_, rows.start * width_); };
    const RegisterTile sums(shape, [&](int64_t row, int64_t vector) {
      if (slabs_ == 1) return splat(weights.like(0), lanes);
      const Val earlier = addressOrZeros(indexer_.boolean(less(0, slab)), saved(), shape.rows * width_);
      return load(indexer_, {.address = earlier, .offset = cellOf(row, vector), .written = true});
    });
    forSlab(slab, [&](const Point& step, Expr depth) {
      if (fromMemory_) prefetch(rows, weights, depth);
      sums.addProducts(
          [&](int64_t row) {
            return Elements(context_, {}).at(product_.node.inputs[0], product_.lhsIndex(starts[row] + step));
          },
          [&](int64_t vector) {
            return load(indexer_, {weights, depth * width_ + cellOf(0, vector), 1, !fromMemory_});
          });
    });
    const auto save = [&] {
      for (int64_t row = 0; row < shape.rows; ++row) {
        for (int64_t vector = 0; vector < shape.vectors; ++vector) {
          store(indexer_, {saved(), cellOf(row, vector)}, sums.at(row, vector));
        }
      }
    };
    indexer_.when(equal(slab + 1, slabs_), [&] { finish(starts, sums); }, save);
  }

  void finish(const std::vector<Point>& starts, const RegisterTile& sums) {
    forPanelVectors(indexer_, firstColumn_, tile_.vectors, columnCount_, [&](const PanelVectors& vectors) {
      for (size_t row = 0; row < starts.size(); ++row) {
        for (const auto& [vector, lanes] : vectors) {
          Elements elements(context_, starts[row] + product_.columns.at(lanes.position, lanes.active));
          elements.define(product_.node.result(), sums.at(static_cast<int64_t>(row), vector));
          elements.storeAll();
        }
      }
    });
  }

  Context& context_;
  const Processor& processor_;
  Indexer& indexer_;
  MatrixProduct product_;
  DType type_;
  int64_t elementBytes_;
  Dimension sum_;
  Expr rowCount_;
  Expr columnCount_;
  TileShape tile_;
  int64_t width_ = 0;
  Expr slabDepth_;
  Expr slabs_;
  Tiling tiling_;

  Point origin_;
  Expr block_;
  Expr firstColumn_;
  bool fromMemory_ = false;
  Val partialSums_;
};

}  // namespace

void writeContraction(Context& context, const Processor& processor) { Contraction(context, processor).write(); }

}  // namespace ingot::kernel::cpu
