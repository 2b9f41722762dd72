// Reading a tensor between its elements.
#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

/// One of the elements that make up an interpolated value. Its position is a whole number, held as a float.
struct Tap {
  Array position;
  Array weight;
};

using Taps = std::vector<Tap>;

/// The weight of an element at this distance.
Array linearWeight(const Array& distance);
Array cubicWeight(const Array& distance, double coefficient);

Taps linearTaps(const Array& coordinate);
Taps cubicTaps(const Array& coordinate, double coefficient);

/// The nearest valid index on an axis of this size.
Array clampedIndex(const Array& position, Expr size);

inline constexpr size_t kMostWeightedElements = 256;

/// A weighted element of `x` for each way to pick one tap on each of its last axes. Elements outside it are 0,
/// and so are those of no weight, whatever they hold. `leading` indexes its other axes, and the last of them only
/// counts along the same axis of `shape`. Those indices and the taps broadcast to `shape`, which the results have.
Arrays weightedElements(const Array& x, const Arrays& leading, const std::vector<Taps>& taps, const Shape& shape);
/// Their sum.
Array interpolate(const Array& x, const Arrays& leading, const std::vector<Taps>& taps, const Shape& shape);

}  // namespace ingot::frontend
