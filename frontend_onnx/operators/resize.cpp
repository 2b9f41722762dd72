// Resize and Upsample, one axis after another.
#include <cmath>
#include <ranges>

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/interpolation.hpp"
#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// What happens to one axis. The arrays are float32 scalars.
struct Stretch {
  size_t axis;
  Expr from;
  Expr to;
  Array scale;
  /// The region to crop, as fractions of the axis.
  Array start;
  Array end;
};

std::optional<double> knownNumber(const Array& x) {
  const auto tensor = constantOf(x);
  return tensor ? std::optional(tensor->get(0).real()) : std::nullopt;
}

/// floor(size * scale), with the product rounded to float32 first.
Expr scaledSize(Expr size, const Array& scale) {
  // A scale with this few bits makes the product exact, so the size can stay a formula.
  constexpr int64_t kDenominator = 64;
  const double numerator = knownNumber(scale).value_or(NAN) * kDenominator;
  if (numerator <= 0) throw UserError("its scales must be positive");
  if (numerator == std::floor(numerator) && numerator < kDenominator * kDenominator) {
    return floorDiv(size * static_cast<int64_t>(numerator), kDenominator);
  }
  return scale.builder().readSizes((scale * size).cast(DType::I64), {0, kMaxSizeValue})[0];
}

class Resizing {
 public:
  explicit Resizing(const Call& call)
      : call_(call),
        mode_(call.choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        transform_(call.opset() < 11
                       ? "asymmetric"
                       : call.choice("coordinate_transformation_mode",
                                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(call.opset() < 11
                      ? "floor"
                      : call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubicCoefficient_(call.real("cubic_coeff_a", -0.75F)),
        extrapolation_(call.real("extrapolation_value", 0)),
        excludesOutside_(call.flag("exclude_outside")),
        antialiases_(call.flag("antialias")) {
    if (call.opset() >= 11 && !crops()) call.disregardInput(1);
  }

  Array result() const {
    const Array input = call_[0];
    std::vector<Stretch> all = stretches();
    for (const Stretch& stretch : all) {
      call_.builder().require(either(lessEqual(1, stretch.from), equal(stretch.to, 0)), "it enlarges an empty axis");
    }
    std::erase_if(all, [&](const Stretch& stretch) { return wholeFactor(stretch) == 1; });
    Array x = resampled(input, all);
    for (const Stretch& stretch : crops() ? all : std::vector<Stretch>()) {
      const Array source = sources(stretch).alignedAt(stretch.axis, x.rank());
      x = where((source < 0) | (source > stretch.from - 1), extrapolation_, x);
    }
    return x.cast(input.dtype());
  }

 private:
  /// Both are [new position, tap].
  struct Filter {
    Array indices;
    Array weights;
  };

  bool crops() const { return transform_ == "tf_crop_and_resize"; }
  Array real(const Operand& number) const { return call_.wrap(call_.builder().scalar(DType::F32, 0)).like(number); }
  bool isGiven(size_t k) const { return call_.hasInput(k) && call_[k].count() != 0; }

  size_t scalesInput() const { return call_.opset() < 11 ? 1 : 2; }

  Array scales(int64_t count) const {
    if (!call_.has("scales")) return call_[scalesInput()].requireShape({count}, "its scales").cast(DType::F32);
    const auto& listed = call_.get<Reals>("scales");
    expectLength(listed.size(), count, "scales");
    return stack(mapped(listed, [&](double scale) { return real(scale); }), 0);
  }

  std::vector<Stretch> stretches() const {
    const Array x = call_.inputOfRankAtLeast(0, 1);
    const Axes axes = call_.has("axes") ? axesOf(call_.integers("axes"), x.rank()) : counting(x.rank());
    const auto count = std::ssize(axes);
    const Shape sizes = isGiven(3) ? call_.shape(3) : Shape();
    if (isGiven(3)) {
      expectLength(sizes.size(), count, "sizes");
      if (call_.hasInput(scalesInput())) {
        call_.builder().require(equal(call_[scalesInput()].count(), 0), "it has both scales and sizes");
      }
    }
    std::vector<Stretch> all;
    for (int64_t k = 0; k < count; ++k) {
      const Expr from = x.size(axes[k]);
      const auto region = [&](int64_t side) {
        if (!crops()) return real(static_cast<double>(side));
        return call_[1].requireShape({2 * count}, "its region").at(0, (side * count) + k).cast(DType::F32);
      };
      const Array scale = isGiven(3) ? real(sizes[k]) / from : scales(count).at(0, k);
      all.push_back({axes[k], from, isGiven(3) ? sizes[k] : scaledSize(from, scale), scale, region(0), region(1)});
    }
    const auto policy = call_.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (isGiven(3) && policy != "stretch") keepAspectRatio(all, policy);
    if (!crops() && (!isGiven(3) || policy != "stretch")) copyIfNoSizeChanges(all);
    return all;
  }

  /// As in ONNX Runtime and PyTorch, scales that are too near 1 to change any size change nothing.
  void copyIfNoSizeChanges(std::vector<Stretch>& all) const {
    const auto surelyChanges = [](const Stretch& stretch) {
      const std::optional<double> scale = knownNumber(stretch.scale);
      return scale && (*scale < 1 || *scale >= 2);
    };
    if (std::ranges::any_of(all, surelyChanges)) return;
    const Expr copies = product(mapped(all, [](const Stretch& stretch) { return equal(stretch.to, stretch.from); }));
    const Array isCopy = call_.wrap(call_.builder().iota({}, copies, DType::Bool));
    for (Stretch& stretch : all) {
      if (knownNumber(stretch.scale) != 1) stretch.scale = where(isCopy, 1, stretch.scale);
    }
  }

  void keepAspectRatio(std::vector<Stretch>& all, std::string_view policy) const {
    const Array scale = combineAll(policy == "not_larger" ? ScalarOp::Min : ScalarOp::Max,
                                   mapped(all, [](const Stretch& stretch) { return stretch.scale; }));
    for (Stretch& stretch : all) {
      stretch.scale = scale;
      stretch.to = call_.builder().readSizes((scale * stretch.from + 0.5).cast(DType::I64), {0, kMaxSizeValue})[0];
    }
  }

  /// The scale, if it is known to be a whole number.
  std::optional<int64_t> wholeFactor(const Stretch& stretch) const {
    const Expr factor = exactQuotient(stretch.to, stretch.from).value_or(0);
    if (crops() || !factor.isConstant() || factor == 0) return std::nullopt;
    const bool isRatio = stretch.scale == real(stretch.to) / stretch.from;
    return isRatio || knownNumber(stretch.scale) == factor.value() ? std::optional(factor.value()) : std::nullopt;
  }

  /// For each new position, its coordinate on the old axis.
  Array sources(const Stretch& stretch) const {
    const Array x = arange(call_.builder(), stretch.to, DType::F32);
    const auto& [axis, from, to, scale, start, end] = stretch;
    const Array centered = (x + 0.5) / scale - 0.5;
    if (transform_ == "half_pixel") return centered;
    if (transform_ == "half_pixel_symmetric") {
      // ONNX Runtime's roundings, which decide on which side of a whole number a coordinate falls.
      const Array offset = real(from) * 0.5 * (1 - to / (scale * from));
      const DType wide = preciseType(call_, DType::F32);
      return (offset.cast(wide) + (x.cast(wide) + 0.5) / scale.cast(wide) - 0.5).cast(DType::F32);
    }
    if (transform_ == "pytorch_half_pixel") return where(real(to) > 1, centered, 0);
    if (transform_ == "asymmetric") return x / scale;
    if (transform_ == "tf_half_pixel_for_nn") return where(equals(scale, 1), x, (x + 0.5) / scale);
    const Array last = real(from - 1);
    if (transform_ == "align_corners") return where(real(to) > 1, x * last / (to - 1), 0);
    return where(real(to) > 1, start * last + x * (end - start) * last / (to - 1), (start + end) * last * 0.5);
  }

  /// The standard does not say how integers are rounded, so they are as in ONNX Runtime.
  Array resampled(Array x, const std::vector<Stretch>& all) const {
    if (mode_ == "nearest") {
      for (const Stretch& stretch : all) x = nearest(x, stretch);
      return x;
    }
    const DType type = x.dtype();
    if (type != DType::F64) x = x.cast(DType::F32);
    if (isFloat(type) || (mode_ == "cubic" && !antialiases_)) {
      // A free batch that the sizes restate hardly ever changes, so it waits until an image may have shrunk.
      std::vector<Stretch> ordered = all;
      std::ranges::stable_partition(ordered, [](const Stretch& stretch) { return stretch.axis > 0; });
      const size_t together = skipsMost(x, ordered) ? 2 : 0;
      if (together != 0) x = filterBoth(x, ordered[0], ordered[1]);
      for (const Stretch& stretch : ordered | std::views::drop(together)) x = filter(x, stretch);
      return isFloat(type) ? x : round(x);
    }
    if (!antialiases_) {
      const Array y = sumOfCorners(x, all);
      const auto height = std::ranges::find(all, 1, &Stretch::axis);
      if (byteSize(type) != 1 || x.rank() != 4 || height == all.end()) return y;
      return where(equals(height->scale, 1), y, fixedSumOfCorners(x, all).cast(DType::F32));
    }
    for (const Stretch& stretch : all | std::views::reverse) {
      const Array y = filter(x, stretch);
      x = (y + where(y < 0, y.like(-0.5), 0.5)).cast(type).cast(DType::F32);
    }
    return x;
  }

  /// Linear interpolation along all axes at once. Its result is about to be truncated, which turns a rounding error
  /// into a whole step, so the terms and their order are ONNX Runtime's.
  Array sumOfCorners(const Array& x, const std::vector<Stretch>& all) const {
    std::vector<Taps> taps = unmovedTaps(x);
    const size_t imageAxes = x.rank() == 4 ? 2 : 3;
    for (size_t axis = 0; axis < x.rank(); ++axis) {
      const auto stretch = std::ranges::find(all, axis, &Stretch::axis);
      const Array source = stretch != all.end() ? sourcesWithin(x, *stretch) : x.positions(axis).cast(DType::F32);
      if (stretch != all.end()) taps[axis] = linearTaps(source);
      if (axis + imageAxes < x.rank()) continue;
      // The last element of an image counts twice, by half.
      const Array isLast = equals(source, x.size(axis) - 1);
      taps[axis] = mapped(linearTaps(source), [&](const Tap& tap) {
        return Tap{where(isLast, source, tap.position), where(isLast, 0.5, tap.weight)};
      });
    }
    return interpolate(x, {}, taps, resizedShape(x, all));
  }

  /// The same in integers, with coordinates of ten fractional bits, as ONNX Runtime resizes bytes whose channels are
  /// last.
  Array fixedSumOfCorners(const Array& x, const std::vector<Stretch>& all) const {
    constexpr double kOne = 1024;
    std::vector<Taps> taps = unmovedTaps(x);
    for (const Stretch& stretch : all) {
      taps[stretch.axis] = mapped(linearTaps(floor(sourcesWithin(x, stretch) * kOne) / kOne),
                                  [&](const Tap& tap) { return Tap{tap.position, tap.weight * kOne}; });
    }
    return interpolate(x.cast(DType::I64), {}, taps, resizedShape(x, all)) / std::pow(kOne, all.size());
  }

  std::vector<Taps> unmovedTaps(const Array& x) const {
    return mapped(counting(x.rank()), [&](size_t axis) { return Taps{{x.positions(axis), real(1.0)}}; });
  }

  Array sourcesWithin(const Array& x, const Stretch& stretch) const {
    return clip(sources(stretch), 0, stretch.from - 1).alignedAt(stretch.axis, x.rank());
  }

  static Shape resizedShape(const Array& x, const std::vector<Stretch>& all) {
    Shape shape = x.shape();
    for (const Stretch& stretch : all) shape[stretch.axis] = stretch.to;
    return shape;
  }

  Array nearest(const Array& x, const Stretch& stretch) const {
    const bool repeats = rounding_ == "floor"
                             ? transform_ == "asymmetric"
                             : rounding_ != "ceil" && transform_.find("half_pixel") != std::string::npos &&
                                   transform_ != "tf_half_pixel_for_nn";
    if (const auto factor = wholeFactor(stretch); factor && repeats)
      return x.repeated(stretch.axis, *factor, stretch.to);
    const Array source = sources(stretch);
    const auto rounded = [&] {
      if (call_.opset() < 11) return where(stretch.scale < 1, ceil(source), floor(source));
      if (rounding_ == "floor" || rounding_ == "ceil") return rounding_ == "floor" ? floor(source) : ceil(source);
      // A rounding error must not decide a tie. The margin is ONNX Runtime's.
      constexpr double kTieMargin = 1e-6;
      const Array excess = source - floor(source) - 0.5;
      const Array goesUp = rounding_ == "round_prefer_floor" ? excess > kTieMargin : excess >= -kTieMargin;
      return floor(source) + goesUp.cast(DType::F32);
    };
    return x.take(stretch.axis, clampedIndex(rounded(), stretch.from));
  }

  bool hasTwoTaps() const { return mode_ != "cubic" && !antialiases_; }

  /// Whether the second axis shrinks so much that most of the first one's result would go unread. A picture of a free
  /// size that is brought to a fixed one usually does.
  bool skipsMost(const Array& x, const std::vector<Stretch>& all) const {
    constexpr int64_t kLeastShrinkage = 6;
    if (!hasTwoTaps() || all.size() < 2 || !all[1].to.isConstant()) return false;
    if (all[1].from.isConstant()) return all[1].from.value() >= kLeastShrinkage * all[1].to.value();
    return x.rank() == 4 && x.size(1) == 3;
  }

  /// The same sums as from one filter after the other, with nothing stored between.
  Array filterBoth(const Array& x, const Stretch& first, const Stretch& second) const {
    const auto tapsOf = [&](const Stretch& stretch) {
      const Filter own = filterFor(stretch, x.dtype());
      return mapped(counting(2), [&](size_t k) {
        return Tap{own.indices.at(1, k).alignedAt(stretch.axis, x.rank()),
                   own.weights.at(1, k).alignedAt(stretch.axis, x.rank())};
      });
    };
    const Shape shape = resizedShape(x, {first, second});
    const auto sumOf = [](const Taps& taps, const std::function<Array(const Array&)>& elementsAt) {
      return elementsAt(taps[0].position) * taps[0].weight + elementsAt(taps[1].position) * taps[1].weight;
    };
    const Axes axes = {first.axis, second.axis};
    return sumOf(tapsOf(second), [&](const Array& column) {
      return sumOf(tapsOf(first), [&](const Array& row) {
        const Values indices = {row.broadcastTo(shape), column.broadcastTo(shape)};
        return x.with(call_.builder().gather(x, indices, {placed(anyIndex(shape), axes, {0, 0}), axes}, shape));
      });
    });
  }

  Filter filterFor(const Stretch& stretch, DType type) const {
    const bool cubic = mode_ == "cubic";
    // Against aliasing, the filter widens by as much as the axis shrinks.
    const Array density = antialiases_ ? minimum(stretch.scale, 1) : real(1.0);
    const Expr reach =
        call_.builder().readSizes(ceil((cubic ? 2 : 1) / density).cast(DType::I64), {1, kMaxDimension})[0];
    const Array source = stack({sources(stretch)}, 1);
    const Array offsets = arange(call_.builder(), reach * 2, DType::F32) - (reach - 1);
    Array positions = floor(source) + offsets;
    const Array distances = (positions - source) * density;
    Array weights = cubic ? cubicWeight(distances, cubicCoefficient_) : linearWeight(distances);
    if (hasTwoTaps()) {
      // Both take half of an element that has all the weight, which saves a test for each result. Beyond an edge both
      // read the same element, so there is nothing to exclude.
      const Array isAlone = equals(linearWeight(floor(source) - source) * linearWeight(floor(source) + 1 - source), 0);
      positions = where(isAlone, round(source), positions);
      weights = where(isAlone, 0.5, weights);
    } else {
      if (excludesOutside_) weights = where((positions < 0) | (positions >= stretch.from), 0, weights);
      if (excludesOutside_ || antialiases_) weights = weights / weights.sum({1});
    }
    return {clampedIndex(positions, stretch.from), weights.cast(type)};
  }

  /// An element of no weight takes no part, since it may be an infinity or a NaN.
  Array filter(const Array& x, const Stretch& stretch) const {
    const size_t axis = stretch.axis;
    const auto [indices, weights] = filterFor(stretch, x.dtype());
    const auto weighted = [&](const Array& at, const Array& weight) {
      const Array elements = x.take(axis, at);
      const Array aligned = weight.alignedAt(axis, elements.rank());
      return hasTwoTaps() ? elements * aligned : where(equals(aligned, 0), 0, elements) * aligned;
    };
    if (antialiases_) return weighted(indices, weights).sum({axis + 1}).without({axis + 1});
    return combineAll(ScalarOp::Add, mapped(counting(indices.size(1).value()), [&](size_t tap) {
                        return weighted(indices.at(1, tap), weights.at(1, tap));
                      }));
  }

  const Call& call_;
  std::string_view mode_;
  std::string_view transform_;
  std::string_view rounding_;
  double cubicCoefficient_;
  double extrapolation_;
  bool excludesOutside_;
  bool antialiases_;
};

Data resize(const Call& call) { return Resizing(call).result(); }

}  // namespace

void addResize(OperatorTable& table) { table.add({{"Resize", resize}, {"Upsample", resize}}); }

}  // namespace ingot::frontend
