#include "frontend_onnx/operators/interpolation.hpp"

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::frontend {
namespace {

/// The axis of the result that the last leading index counts along, if that is long enough to fill vectors, and enough
/// is sampled to pay for a copy of the input.
std::optional<size_t> channelAxisOf(const Array& x, const Arrays& leading, const Shape& shape, Expr taps) {
  constexpr int64_t kFewestChannels = 16;
  if (leading.empty() || shape[leading.size() - 1].bounds().lo < kFewestChannels) return std::nullopt;
  // Regions come from any number of images, which are taken to be one.
  const double elements = typicalCount(x.sizesFrom(shape[0] == x.size(0) ? 0 : 1));
  if (2 * typicalCount(concatenated(shape, {taps})) < elements) return std::nullopt;
  return leading.size() - 1;
}

/// [leading axes..., pixels, channels], with one more pixel of zeros for the taps that do not count.
Array pixelTable(const Array& x, size_t channels) {
  const Array pixels = x.mergeAxes(channels + 1, x.rank()).moveAxis(channels, channels + 1);
  return concat({pixels, x.like(0.0).broadcastTo(placed(pixels.shape(), {channels}, {1}))}, channels);
}

}  // namespace

Array linearWeight(const Array& distance) { return maximum(1 - abs(distance), 0); }

Array cubicWeight(const Array& distance, double coefficient) {
  const Array d = minimum(abs(distance), 2);
  return where(d <= 1, (d * (coefficient + 2) - (coefficient + 3)) * d * d + 1,
               (d - 1) * (d - 2) * (d - 2) * coefficient);
}

Taps linearTaps(const Array& coordinate) {
  const Array below = floor(coordinate);
  return {{below, 1 - (coordinate - below)}, {below + 1, coordinate - below}};
}

Taps cubicTaps(const Array& coordinate, double coefficient) {
  return mapped(std::initializer_list<double>{-1, 0, 1, 2}, [&](double offset) {
    const Array position = floor(coordinate) + offset;
    return Tap{position, cubicWeight(coordinate - position, coefficient)};
  });
}

Array clampedIndex(const Array& position, Expr size) { return clip(position.cast(DType::I64), 0.0, size - 1); }

Arrays weightedElements(const Array& x, const Arrays& leading, const std::vector<Taps>& taps, const Shape& shape) {
  const Shape choices = mapped(taps, [](const Taps& axis) { return Expr(std::ssize(axis)); });
  const auto count = static_cast<size_t>(product(choices).value());
  if (count > kMostWeightedElements)
    throw UserError(text("it would interpolate between over ", kMostWeightedElements, " elements"));
  const std::optional<size_t> channels = channelAxisOf(x, leading, shape, product(choices));
  const std::optional<Array> table = channels ? std::optional(pixelTable(x, *channels)) : std::nullopt;
  return mapped(counting(count), [&](size_t choice) {
    Arrays coordinates = leading;
    Array counts = x.with(x.builder().scalar(DType::Bool, 1));
    Array weight = x.like(1.0);
    const Index chosen = unflatten(static_cast<int64_t>(choice), choices);
    for (size_t axis = 0; axis < taps.size(); ++axis) {
      const Tap& tap = taps[axis][chosen[axis].value()];
      const Expr size = x.size(coordinates.size());
      coordinates.push_back(clampedIndex(tap.position, size));
      counts = counts & !((tap.position < 0) | (tap.position >= size) | equals(tap.weight, 0));
      weight = weight * tap.weight.cast(x.dtype());
    }
    if (!table) {
      const Values all(coordinates.begin(), coordinates.end());
      return where(counts, x.with(x.builder().gather(x, all, {Index(x.rank()), counting(x.rank())}, shape)) * weight,
                   0);
    }
    Array pixel = coordinates.back().like(0.0);
    for (size_t axis = leading.size(); axis < x.rank(); ++axis) pixel = pixel * x.size(axis) + coordinates[axis];
    Values rows(leading.begin(), leading.end() - 1);
    rows.push_back(where(counts, pixel, table->size(*channels) - 1));
    const Index index = concatenated(Index(rows.size()), {anyIndex(shape)[*channels]});
    return x.with(x.builder().gather(*table, rows, {index, counting(rows.size())}, shape)) * where(counts, weight, 0);
  });
}

Array interpolate(const Array& x, const Arrays& leading, const std::vector<Taps>& taps, const Shape& shape) {
  return combineAll(ScalarOp::Add, weightedElements(x, leading, taps, shape));
}

}  // namespace ingot::frontend
