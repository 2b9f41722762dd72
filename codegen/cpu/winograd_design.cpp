#include <cmath>
#include <numeric>

#include "codegen/cpu/toom_cook.hpp"
#include "codegen/cpu/winograd.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

constexpr double kFewPatches = 64;

std::optional<Windows> windowsOf(const Problem& problem, const MatrixProduct& product) {
  const Shape& domain = product.domain;
  const Index at = anyIndex(domain);
  const auto input = product.storedLhs(problem);
  if (!input || !product.hasPlainWeights()) return std::nullopt;
  const Value weights = viewedValue(product.weights->operand);
  if (!weights.as<op::Constant>() || weights.dtype() != DType::F32) return std::nullopt;
  const auto slides = [&](size_t position, size_t tap) {
    const Expr padded = Expr::index(domain.size(), domain[position] + ToomCook::kTaps - 1);
    return std::ranges::all_of(concatenated(input->index, {input->mask}), [&](Expr a) {
      const Expr merged = substituteIndices(a, placed(at, {position, tap}, {padded, 0}));
      return substitute(merged, padded, at[position] + at[tap]) == a;
    });
  };
  Windows windows{.images = product.rows.axes(), .input = *input};
  for (const size_t axis : Axes(product.sum().axes())) {
    const auto position = std::ranges::find_if(windows.images, [&](size_t candidate) {
      return windows.taps.size() < 2 && domain[axis] == ToomCook::kTaps && domain[candidate] != 1 &&
             slides(candidate, axis);
    });
    (position == windows.images.end() ? windows.channels : windows.taps).push_back(axis);
    if (position == windows.images.end()) continue;
    windows.positions.push_back(*position);
    windows.images.erase(position);
  }
  const bool isEmpty = contains(domain, Expr(0));
  return windows.taps.size() == 2 && !isEmpty ? std::optional(windows) : std::nullopt;
}

class Designer {
 public:
  Designer(Decider& decider, const MatrixProduct& product, Windows windows)
      : decider_(decider),
        product_(product),
        windows_(std::move(windows)),
        channels_(product.domain, windows_.channels),
        depth_(channels_.extent().value()),
        columns_(product.columns.extent()),
        lanes_(lanesOf(decider)) {}

  std::optional<WinogradDesign> run() {
    const int64_t side = decider_.choose("winograd", fastestSide(), {0, 2, 4});
    if (side == 0) return std::nullopt;
    const Shape patches = concatenated({product(picked(product_.domain, windows_.images))}, patchesAlongAxes(side));
    const Expr count = product(patches);
    const TileShape tile = chooseTile(side, count);
    const int64_t width = tile.vectors * lanes_;
    const int64_t places = placesOf(side);
    // More patches make more use of each weight, until their factors and products leave the cache.
    const int64_t fitting =
        decider_.target().cacheBytes / (places * (depth_ + width) * static_cast<int64_t>(sizeof(float)));
    const int64_t rows =
        decider_.choose("block rows", roundUp(std::clamp<int64_t>(fitting, 16, 24), tile.rows), {6, 12, 18, 30, 48});
    const Expr batch = product_.batch.extent();
    const Expr panels = ceilDiv(columns_, width);
    const Tiling whole = Tiling::evenBlocks(count, tile.rows, rows);
    const Tiling tiling = whole.cutInto(partsFor(batch * whole.blocks() * panels, 1));
    const int64_t blockRows = std::max(rows, tile.rows);
    const int64_t tiles = std::clamp<int64_t>(decider_.sizes().of(tiling.tilesPerBlock), 1, blockRows / tile.rows);
    decider_.estimate([batch, patches, cycles = cyclesFor(side)](const Sizes& sizes) {
      return sizes.countOf({batch}) * cycles(sizes.countOf(patches));
    });
    return WinogradDesign{
        .product = product_,
        .windows = windows_,
        .side = side,
        .patches = patches,
        .tile = tile,
        .width = width,
        .tiling = tiling,
        .blockRows = blockRows,
        .prefetchShare = divideUp(width, tiles),
        .constants = pack(side, width),
        .tasks = {{batch, tiling.blocks(), panels}, tiling.blockSize() * (places * depth_ * tile.vectors / 2)}};
  }

 private:
  static int64_t placesOf(int64_t side) { return (side + ToomCook::kTaps - 1) * (side + ToomCook::kTaps - 1); }

  Shape patchesAlongAxes(int64_t side) const {
    return mapped(windows_.positions, [&](size_t axis) { return ceilDiv(product_.domain[axis], side); });
  }

  double patchesInImage(int64_t side) const {
    return decider_.sizes().sampleOf(concatenated({1}, patchesAlongAxes(side)));
  }

  /// A side of 1 stands for plain sums.
  std::function<double(double patches)> cyclesFor(int64_t side) const {
    const auto depth = static_cast<double>(depth_);
    const auto places = static_cast<double>(placesOf(side));
    const auto vectors = static_cast<double>(divideUp(columns_.value(), lanes_));
    const double transforms = side == 1 ? 0 : 4 * ((2 * std::ceil(depth / lanes_)) + vectors);
    return [each = places * ((depth * vectors / 2) + transforms),
            bytes = places * depth * vectors * lanes_ * sizeof(float)](double patches) {
      return cyclesWithWeights(patches * each, bytes);
    };
  }

  /// The side of the fastest patch for one image; 0 if no patch clearly beats plain sums.
  int64_t fastestSide() const {
    if (channels_.strideIn(product_.lhs.offset) != Expr(1) || depth_ < lanes_) return 0;
    const int64_t best = std::ranges::min({int64_t{1}, int64_t{2}, int64_t{4}}, {}, [&](int64_t side) {
      return cyclesFor(side)(patchesInImage(side)) * (side == 1 ? 0.85 : 1);
    });
    return best == 1 || hasUnconnectedChannels() ? 0 : best;
  }

  /// Whether some result all but ignores a channel that others use, as in a pruned layer. The screen weighs a channel
  /// alike for all results, so huge values in that one could hide an outlier in another.
  bool hasUnconnectedChannels() const {
    // Of what the channel's and the result's energies lead one to expect. Trained filters stay above 1e-4.
    constexpr double kLeastShare = 1e-6;
    const int64_t columns = columns_.value();
    const Dimension sum(product_.domain, concatenated(windows_.channels, windows_.taps));
    const Weight packed = product_.panelsOfWeights(sum, product_.columns, columns).weight();
    std::vector<float> weights(packed.bytes / sizeof(float));
    packed.pack(std::as_writable_bytes(std::span(weights)));
    constexpr int64_t kTaps = int64_t{ToomCook::kTaps} * ToomCook::kTaps;
    for (int64_t start = 0; start < std::ssize(weights); start += depth_ * kTaps * columns) {
      std::vector<double> filters(depth_ * columns);
      std::vector<double> channels(depth_);
      std::vector<double> results(columns);
      for (int64_t row = 0; row < depth_ * kTaps; ++row) {
        for (int64_t column = 0; column < columns; ++column) {
          const double weight = weights[start + (row * columns) + column];
          for (double* energy : {&filters[(row / kTaps * columns) + column], &channels[row / kTaps], &results[column]})
            *energy += weight * weight;
        }
      }
      const double total = std::accumulate(results.begin(), results.end(), 0.0);
      for (int64_t k = 0; k < std::ssize(filters); ++k) {
        if (filters[k] * total < kLeastShare * channels[k / columns] * results[k % columns]) return true;
      }
    }
    return false;
  }

  TileShape chooseTile(int64_t side, Expr patches) {
    TileShape tile = fastestTile(decider_.target(), lanes_, patches, columns_, 12);
    // A small image gives few tasks but by its panels, and then each thread should read weights of its own.
    if (patchesInImage(side) <= kFewPatches && tile.vectors > 2) tile = {std::min<int64_t>(8, patches.bounds().hi), 2};
    tile.rows = decider_.choose("rows", tile.rows, {1, 2, 3, 4, 5, 6, 8});
    tile.vectors = decider_.choose("vectors", tile.vectors, {1, 2, 3, 4});
    return tile;
  }

  WinogradDesign::Constants pack(int64_t side, int64_t width) {
    const auto along = [&](const Axes& axes) { return Dimension(product_.domain, concatenated(windows_.taps, axes)); };
    const Packing plain = product_.panelsOfWeights(along(windows_.channels), product_.columns, width);
    Packing transformed = plain;
    transformed.mixture = ToomCook(side).weightMixture();
    Packing gains = product_.panelsOfWeights(along(product_.columns.axes()), channels_, roundUp(depth_, lanes_));
    gains.mixture = {std::vector<double>(product(gains.rows).value(), 1)};
    gains.mixesSquares = true;
    decider_.pack({transformed, gains, plain});
    return {transformed, gains, plain};
  }

  Decider& decider_;
  const MatrixProduct& product_;
  Windows windows_;
  Dimension channels_;
  int64_t depth_;
  Expr columns_;
  int lanes_;
};

}  // namespace

std::optional<WinogradDesign> decideWinograd(Decider& decider, const MatrixProduct& product) {
  // Its transforms would magnify the rounding of 16-bit factors.
  if (halfTypeOf(decider.fused().precision)) return std::nullopt;
  const std::optional<Windows> windows = windowsOf(decider, product);
  return windows ? Designer(decider, product, *windows).run() : std::nullopt;
}

}  // namespace ingot::kernel::cpu
