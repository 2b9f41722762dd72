// Operators that sample an image at coordinates held in tensors.
#include "frontend_onnx/operators/sampling.hpp"

#include <cmath>

#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// Folds a coordinate into [lo, hi], as if both ends were mirrors.
Array reflected(const Array& x, const Array& lo, const Array& hi) {
  const Array period = maximum((hi - lo) * 2, 1);
  const Array phase = (x - lo) - floor((x - lo) / period) * period;
  return lo + minimum(phase, period - phase);
}

Taps gridTaps(const Call& call, const Array& normalized, Expr size) {
  const bool corners = call.flag("align_corners");
  const Array last = normalized.like(size - 1);
  const Array coordinate = corners ? (normalized + 1) / 2 * last : ((normalized + 1) * size - 1) / 2;
  const std::string_view mode = call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  Taps taps = {{round(coordinate), coordinate.like(1.0)}};
  if (mode != "nearest") taps = mode.ends_with("cubic") ? cubicTaps(coordinate, -0.75) : linearTaps(coordinate);
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const double margin = corners ? 0 : 0.5;
  for (Tap& tap : taps) {
    if (padding == "reflection") tap.position = reflected(tap.position, last.like(-margin), last + margin);
    if (padding != "zeros") tap.position = clip(tap.position, 0, last);
  }
  return taps;
}

Data affineGrid(const Call& call) {
  const Shape size = call.shape(1);
  if (size.size() != 4 && size.size() != 5) throw UserError(text("its size has ", size.size(), " entries, not 4 or 5"));
  const size_t spatial = size.size() - 2;
  const Array theta = call[0].requireShape({size[0], Expr(spatial), Expr(spatial + 1)}, "its matrices");
  const auto column = [&](size_t k) {
    return theta.at(2, k).reshape(joined<Expr>({{size[0]}, Shape(spatial, 1), {Expr(spatial)}}));
  };
  Array grid = column(spatial);
  for (size_t k = 0; k < spatial; ++k) {
    const Expr count = size[2 + k];
    const Array steps = arange(call.builder(), count, theta.dtype()) * 2;
    const Array coordinates = (call.flag("align_corners") ? steps / max(count - 1, 1) : (steps + 1) / count) - 1;
    grid = grid + coordinates.alignedAt(1 + k, size.size()) * column(spatial - 1 - k);
  }
  return grid;
}

/// How RoiAlign samples one axis, over [regions, channels, rows, columns, row samples, column samples].
struct RegionAxis {
  Taps taps;
  /// How many samples each bin of a region has. The axis has room for the most.
  Array samples;
  Array isSampled;
};

RegionAxis regionAxis(const Call& call, const Array& regions, size_t k) {
  constexpr size_t kRank = 6;
  Builder& builder = call.builder();
  const bool centered = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                          {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto edge = [&](size_t column) {
    return regions.at(1, column).alignedAt(0, kRank) * call.real("spatial_scale", 1) - (centered ? 0.5 : 0);
  };
  const int64_t bins = call.integer(k == 0 ? "output_height" : "output_width", 1);
  if (bins < 1) throw UserError("its output size must be positive");
  const Array start = edge(1 - k);
  const Array bin = (centered ? edge(3 - k) - start : maximum(edge(3 - k) - start, 1)) / Expr(bins);

  const int64_t ratio = call.integer("sampling_ratio", 0);
  const Array samples = ratio > 0 ? bin.like(Expr(ratio)) : ceil(bin);
  const Expr room =
      ratio > 0 ? ratio : builder.readSizes(samples.reduce(ScalarOp::Max, {0}).cast(DType::I64), {1, kMaxDimension})[0];
  const auto counter = [&](Expr count, size_t axis) {
    return arange(builder, count, bin.dtype()).alignedAt(axis, kRank);
  };
  const Array sample = counter(room, 4 + k);
  const Array coordinate = start + counter(bins, 2 + k) * bin + (sample + 0.5) * bin / maximum(samples, 1);
  const Expr size = call[0].size(2 + k);
  const Array near = where((coordinate < -1) | (coordinate > size), -2, clip(coordinate, 0, size - 1));
  return {linearTaps(near), samples, sample < samples};
}

/// Where MaxRoiPool looks along one axis, over [regions, channels, rows, columns, row taps, column taps].
struct RegionBins {
  RegionBins(const Call& call, const Array& regions, size_t k, Expr bins) : positions(regions), isInside(regions) {
    constexpr size_t kRank = 6;
    const auto edge = [&](size_t column) {
      const Array scaled = regions.at(1, column).alignedAt(0, kRank) * call.real("spatial_scale", 1);
      return where(scaled < 0, ceil(scaled - 0.5), floor(scaled + 0.5));
    };
    const Expr size = call[0].size(2 + k);
    const Array start = edge(2 - k);
    const Array length = maximum(edge(4 - k) - start + 1, 1) / bins;
    const Array bin = arange(call.builder(), bins, regions.dtype()).alignedAt(2 + k, kRank);
    const Array first = clip(floor(bin * length) + start, 0, size).cast(DType::I64);
    const Array end = clip(ceil((bin + 1) * length) + start, 0, size).cast(DType::I64);
    const Expr room =
        call.builder().readSizes((end - first).reduce(ScalarOp::Max, counting(kRank)), {1, kMaxDimension})[0];
    const Array taps = first + arange(call.builder(), room).alignedAt(4 + k, kRank);
    isInside = taps < end;
    positions = minimum(taps, size - 1);
  }

  Array positions;
  Array isInside;
};

Data regionMaxima(const Call& call) {
  const Array x = call.input(0, 4);
  const Array regions = call.input(1, 2).requireShape({call[1].size(0), 5}, "its regions");
  const Exprs bins = call.sizeList("pooled_shape").value_or(Exprs());
  expectLength(bins.size(), 2, "pooled sizes");
  call.builder().require(lessEqual(1, min(bins[0], bins[1])), "its pooled sizes must be positive");
  const RegionBins rows(call, regions, 0, bins[0]);
  const RegionBins columns(call, regions, 1, bins[1]);
  const Shape shape = {regions.size(0), x.size(1), bins[0], bins[1], rows.positions.size(4), columns.positions.size(5)};
  const Array images = regions.at(1, 0).cast(DType::I64).alignedAt(0, shape.size());
  const Array values = x.with(call.builder().gather(x, {images, rows.positions, columns.positions},
                                                    {{0, anyIndex(shape)[1], 0, 0}, {0, 2, 3}}, shape));
  const Array maxima = where(rows.isInside & columns.isInside, values, -HUGE_VAL).reduce(ScalarOp::Max, {4, 5});
  return where(rows.isInside.slice(4, 0, 1) & columns.isInside.slice(5, 0, 1), maxima, 0).without({4, 5});
}

}  // namespace

Data gridSample(const Call& call, Weigher weigh) {
  const Array x = call.inputOfRankAtLeast(0, 3);
  const size_t spatial = x.rank() - 2;
  const Shape positions = call.input(1, static_cast<int64_t>(x.rank())).sizes(1, 1 + spatial);
  const Array grid =
      call[1].requireShape(joined<Expr>({{x.size(0)}, positions, {std::ssize(positions)}}), "its grid").widened();
  // The grid lists the coordinate of the last axis first.
  const auto taps = mapped(counting(spatial), [&](size_t k) {
    return gridTaps(call, stack({grid.at(1 + spatial, spatial - 1 - k)}, 1), x.size(2 + k));
  });
  const Array values = x.cast(isFloat(x.dtype()) ? x.widened().dtype() : preciseType(call, x.dtype()));
  const Arrays elements = weigh(values, {x.positions(0), x.positions(1)}, taps, concatenated(x.sizes(0, 2), positions));
  return combineAll(ScalarOp::Add, elements).cast(x.dtype());
}

Data regionAlign(const Call& call, Weigher weigh) {
  const Array x = call.input(0, 4);
  const Expr count = call.input(1, 2).size(0);
  const Array regions = call[1].requireShape({count, 4}, "its regions");
  const Array images = call[2].requireShape({count}, "its batch indices").alignedAt(0, 6);
  const RegionAxis rows = regionAxis(call, regions, 0);
  const RegionAxis columns = regionAxis(call, regions, 1);
  const Array& y = rows.taps[0].position;
  const Array& z = columns.taps[0].position;
  const Arrays corners = weigh(x, {images, x.positions(1).alignedAt(0, 6)}, {rows.taps, columns.taps},
                               {count, x.size(1), y.size(2), z.size(3), y.size(4), z.size(5)});
  const Array isSampled = rows.isSampled & columns.isSampled;
  const Axes samples = {4, 5};
  if (call.choice("mode", {"avg", "max"}) == "avg") {
    const Array total = where(isSampled, combineAll(ScalarOp::Add, corners), 0).sum(samples);
    return (total / maximum(rows.samples * columns.samples, 1)).without(samples);
  }
  const Array peak = where(isSampled, combineAll(ScalarOp::Max, corners), -HUGE_VAL).reduce(ScalarOp::Max, samples);
  return where((rows.samples > 0) & (columns.samples > 0), peak, 0).without(samples);
}

void addSampling(OperatorTable& table) {
  table.add({{"GridSample", sampled<gridSample>}, {"com.microsoft.GridSample", sampled<gridSample>}});
  table.addArithmetic({{"AffineGrid", affineGrid}, {"MaxRoiPool", regionMaxima}, {"RoiAlign", sampled<regionAlign>}});
}

}  // namespace ingot::frontend
