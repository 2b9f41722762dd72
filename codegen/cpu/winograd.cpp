// Convolutions of 3 x 3 at stride 1, by Winograd's method. The image is cut into square patches, and a patch of 4 x 4
// results takes 36 products for each pair of channels instead of 144.
//
// A task takes a block of patches and one panel of columns. It spreads the patches' inputs into scratch memory, makes
// one matrix product for each of the 36 places, and collects the results on their way to the epilogue.
//
// Every input of a patch takes part in all its results, and cancels out of those that it does not belong to only up to
// rounding. So a patch that `PatchScreen` rejects, for a NaN or a value that dwarfs a window, is summed directly.
#include "codegen/cpu/winograd.hpp"

#include <utility>

#include "codegen/cpu/interleaving.hpp"
#include "codegen/cpu/lookahead.hpp"
#include "codegen/cpu/patch_screen.hpp"
#include "codegen/cpu/toom_cook.hpp"
#include "codegen/ir/math.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr int64_t kFloatsInLine = kCacheLine / sizeof(float);

class Winograd {
 public:
  Winograd(Context& context, const WinogradDesign& design)
      : context_(context),
        indexer_(context.indexer()),
        design_(design),
        product_(design.product),
        windows_(design.windows),
        filter_(design.side),
        places_(filter_.products() * filter_.products()),
        images_(product_.domain, windows_.images),
        channels_(product_.domain, windows_.channels),
        depth_(channels_.extent().value()),
        columns_(product_.columns.extent()) {}

  void write() {
    const Index task = context_.tasks(design_.tasks.counts, design_.tasks.cycles);
    // The schedule adds what the nodes describe.
    context_.launch().flops =
        (product_.batch.extent() * design_.tiling.extent * columns_ * places_ * depth_ - product(product_.domain)) * 2;
    origin_ = product_.batch.at(task[0]);
    block_ = task[1];
    panel_ = task[2];
    locateWeights(task[0]);
    factors_ = context_.scratch(DType::F32, places_ * placeSize(paddedDepth()));
    products_ = context_.scratch(DType::F32, places_ * placeSize(design_.width));
    verdicts_ = context_.scratch(DType::I32, design_.blockRows);

    Writer& writer = context_.writer();
    const Val startsRun = equal(writer.pure(Op::Task, {}, {}), writer.pure(Op::FirstTask, {}, {}));
    // Otherwise the task before has left the factors there.
    writer.branch(startsRun | indexer_.boolean(equal(panel_, 0)),
                  [&] { forPatches([&](Expr row, const Index& patch) { spread(row, patch); }); });
    indexer_.loop(places_, [&](Expr place) {
      forTiles(indexer_, design_.tiling, block_, [&](const Tile& rows) { multiply(place, rows); });
    });
    forPatches([&](Expr row, const Index& patch) {
      const Val isRejected = equal(loadRun(indexer_, {verdicts_, row, 1, true}, 1), 0);
      writer.branch(isRejected, [&] { sumDirectly(row, patch); }, [&] { collect(row, patch); });
    });
  }

 private:
  Expr extentOf(size_t axis) const { return product_.domain[windows_.positions[axis]]; }
  int64_t paddedDepth() const { return roundUp(depth_, context_.lanes()); }
  /// An odd number of cache lines, so that a patch's places do not compete for one set of the cache.
  int64_t placeSize(int64_t rowSize) const {
    return (divideUp(design_.blockRows * rowSize, kFloatsInLine) | 1) * kFloatsInLine;
  }
  Expr cellOf(Expr place, Expr row, int64_t rowSize, Expr column) const {
    return place * placeSize(rowSize) + row * rowSize + column;
  }

  void locateWeights(Expr batch) {
    const auto& [transformed, gains, plain] = design_.constants;
    const Expr panel = batch * ceilDiv(columns_, design_.width) + panel_;
    weights_ = indexer_.advance(context_.addressOf(transformed), panel * (places_ * depth_ * design_.width));
    gains_ = indexer_.advance(context_.addressOf(gains), batch * paddedDepth());
    plainWeights_ = indexer_.advance(context_.addressOf(plain), panel * product(plain.rows) * design_.width);
  }

  void forPatches(const std::function<void(Expr row, const Index& patch)>& body) {
    const Expr first = block_ * design_.tiling.blockSize();
    indexer_.loop(min(design_.tiling.blockSize(), design_.tiling.extent - first), [&](Expr row) {
      body(row, context_.unravel(indexer_.bind(indexer_.integer(first + row), design_.tiling.extent), design_.patches));
    });
  }

  /// A position in a patch, of an image with this margin. Patches may overhang it.
  Point pointOf(const Index& patch, const Index& within, int64_t margin) {
    Point point = origin_ + images_.at(patch[0]);
    for (size_t axis = 0; axis < 2; ++axis) {
      const Expr position = patch[axis + 1] * filter_.outputs() + within[axis];
      point.position[windows_.positions[axis]] = position;
      point.active = both(point.active, less(position, extentOf(axis) + margin));
    }
    return point;
  }

  Val inputAt(const Index& patch, const Index& within, const Point& channel) {
    const StoredElement& input = windows_.input;
    const Point point = pointOf(patch, within, ToomCook::kTaps - 1) + channel;
    const Expr mask = both(point.active, substituteIndices(input.mask, point.position));
    const Access access = context_.locate(input.value, substituteIndices(input.index, point.position), mask);
    return apply(ScalarOp::Cast, {load(indexer_, access)}, DType::F32);
  }

  static Index inSquare(Expr k, int64_t side) { return unflatten(k, {side, side}); }
  Expr columnOf(Expr vector) const { return vector * context_.lanes() + indexer_.lane(); }
  RegisterTile zeros(int64_t rows) {
    const Val zero = splat(context_.writer().constant({DType::F32, 0}), context_.lanes());
    return {{rows, design_.tile.vectors}, [&](int64_t, int64_t) { return zero; }};
  }

  void spread(Expr row, const Index& patch) {
    const PatchScreen screen(context_.writer(), filter_.outputs(), context_.lanes());
    forEachVector(indexer_, depth_, [&](const Lanes& lanes) {
      const Vals inputs = mapped(counting(places_), [&](size_t k) {
        const Index within = inSquare(static_cast<int64_t>(k), filter_.products());
        return splat(inputAt(patch, within, channels_.at(lanes.position, lanes.active)), context_.lanes());
      });
      const Expr channel = lanes.first + indexer_.lane();
      screen.add(inputs, load(indexer_, {gains_, channel}));
      const Vals factors = filter_.spread(inputs);
      for (int64_t place = 0; place < places_; ++place)
        store(indexer_, {factors_, cellOf(place, row, paddedDepth(), channel)}, factors[place]);
    });
    const auto hasResult = [&](int64_t y, int64_t x) { return indexer_.boolean(pointOf(patch, {y, x}, 0).active); };
    storeRun(indexer_, {verdicts_, row}, convert(screen.passes(hasResult), DType::I32));
  }

  void multiply(Expr place, const Tile& rows) {
    const TileShape shape{std::ssize(rows.positions), design_.tile.vectors};
    const RegisterTile sums = zeros(shape.rows);
    indexer_.loop(depth_, [&](Expr k) {
      prefetch(place + 1, floorDiv(rows.start, design_.tile.rows), k);
      sums.addProducts(
          [&](int64_t row) {
            return load(indexer_, {factors_, cellOf(place, rows.start + row, paddedDepth(), k), 1, true});
          },
          [&](int64_t vector) {
            return load(indexer_, {weights_, (place * depth_ + k) * design_.width + columnOf(vector)});
          });
    });
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t vector = 0; vector < shape.vectors; ++vector)
        store(indexer_, {products_, cellOf(place, rows.start + row, design_.width, columnOf(vector))},
              sums.at(row, vector));
    }
  }

  /// The tiles of a block each fetch their share of a place's weights.
  void prefetch(Expr place, Expr tile, Expr k) {
    const int64_t share = design_.prefetchShare;
    for (int64_t line = 0; line < share; line += kFloatsInLine) {
      const Expr offset = place * depth_ * design_.width + (tile * depth_ + k) * share + line;
      kernel::prefetch(indexer_, {weights_, offset});
    }
  }

  /// Visits the vectors of the panel that have columns.
  void forColumns(const std::function<void(Expr vector, const Lanes& columns)>& body) {
    const int64_t lanes = context_.lanes();
    const Expr first = panel_ * design_.width;
    indexer_.loop(ceilDiv(min(design_.width, columns_ - first), lanes), [&](Expr vector) {
      body(vector, lanesFrom(indexer_, first + vector * lanes, columns_, mod(columns_, lanes) != 0));
    });
  }

  Val productAt(Expr place, Expr row, Expr vector) {
    return load(indexer_, {products_, cellOf(place, row, design_.width, columnOf(vector)), 1, true});
  }

  /// The epilogue of the patch's result number `k`.
  void finish(const Index& patch, Expr k, const Lanes& columns, Val result) {
    Point point = pointOf(patch, inSquare(k, filter_.outputs()), 0);
    indexer_.when(std::exchange(point.active, 1), [&] {
      for (const size_t axis : windows_.positions)
        point.position[axis] = indexer_.alias(point.position[axis], product_.domain[axis]);
      finishSums(context_, {{point + product_.columns.at(columns.position, columns.active), result}});
    });
  }

  void collect(Expr row, const Index& patch) {
    forColumns([&](Expr vector, const Lanes& columns) {
      const Vals results = filter_.collect(
          mapped(counting(places_), [&](size_t place) { return productAt(static_cast<int64_t>(place), row, vector); }));
      for (int64_t k = 0; k < std::ssize(results); ++k) finish(patch, k, columns, results[k]);
    });
  }

  /// A line of the patch at a time. The results take the place of its products.
  void sumDirectly(Expr row, const Index& patch) {
    const int64_t side = filter_.outputs();
    indexer_.loop(side, [&](Expr line) {
      const RegisterTile sums = zeros(side);
      indexer_.loop(ToomCook::kTaps * ToomCook::kTaps, [&](Expr tap) {
        const Index shift = inSquare(tap, ToomCook::kTaps);
        indexer_.loop(depth_, [&](Expr k) {
          sums.addProducts([&](int64_t x) { return inputAt(patch, {line + shift[0], x + shift[1]}, channels_.at(k)); },
                           [&](int64_t vector) {
                             return load(indexer_,
                                         {plainWeights_, (tap * depth_ + k) * design_.width + columnOf(vector)});
                           });
        });
      });
      for (int64_t x = 0; x < side; ++x) {
        for (int64_t vector = 0; vector < design_.tile.vectors; ++vector)
          store(indexer_, {products_, cellOf(line * side + x, row, design_.width, columnOf(vector))},
                sums.at(x, vector));
      }
    });
    forColumns([&](Expr vector, const Lanes& columns) {
      indexer_.loop(side * side, [&](Expr k) { finish(patch, k, columns, productAt(k, row, vector)); });
    });
  }

  Context& context_;
  Indexer& indexer_;
  const WinogradDesign& design_;
  const MatrixProduct& product_;
  const Windows& windows_;
  ToomCook filter_;
  int64_t places_;
  Dimension images_;
  Dimension channels_;
  int64_t depth_;
  Expr columns_;

  Point origin_;
  Expr block_;
  Expr panel_;
  Val weights_;
  Val gains_;
  Val plainWeights_;
  // In scratch memory: a matrix for each place, with a row for each patch.
  Val factors_;
  Val products_;
  /// For each patch, whether it passed the screen.
  Val verdicts_;
};

}  // namespace

void write(Context& context, const WinogradDesign& design) { Winograd(context, design).write(); }

}  // namespace ingot::kernel::cpu
