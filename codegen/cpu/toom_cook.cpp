#include "codegen/cpu/toom_cook.hpp"

#include <cmath>
#include <optional>
#include <utility>

#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

/// Applies a map of lines to a square's rows, and then to its columns.
Vals alongBothAxes(Vals square, size_t side, const std::function<Vals(const Vals&)>& map) {
  for (int axis = 0; axis < 2; ++axis) {
    const auto lines = mapped(counting(square.size() / side), [&](size_t line) {
      return map(picked(square, counting(line * side, (line + 1) * side)));
    });
    square = mapped(counting(lines.size() * lines[0].size()),
                    [&](size_t k) { return lines[k % lines.size()][k / lines.size()]; });
  }
  return square;
}

Val plusMultiple(std::optional<Val> sum, Val term, double factor) {
  const Val multiple = factor == 1 ? term : term * factor;
  return sum ? *sum + multiple : multiple;
}

}  // namespace

// With the textbook's points, 1 and 2, the rounding error is several times as large.
ToomCook::ToomCook(int64_t outputs)
    : points_(outputs == 2 ? std::vector<double>{0, 1, -1} : std::vector<double>{0, 0.625, -0.625, 1.5, -1.5}) {}

std::vector<double> ToomCook::vanishingBut(size_t point) const {
  std::vector<double> coefficients = {1};
  for (size_t other = 0; other < points_.size(); ++other) {
    if (other == point) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t k = 0; k + 1 < coefficients.size(); ++k) coefficients[k] -= points_[other] * coefficients[k + 1];
  }
  return coefficients;
}

std::vector<std::vector<double>> ToomCook::weightMixture() const {
  const auto shareOf = [&](size_t point, size_t tap) -> double {
    if (point == points_.size()) return tap + 1 == kTaps ? 1 : 0;
    double share = std::pow(points_[point], tap);
    for (const double other : points_) share /= other == points_[point] ? 1 : points_[point] - other;
    return share;
  };
  const size_t side = products();
  return mapped(counting(side * side), [&](size_t product) {
    return mapped(counting(kTaps * kTaps), [&](size_t tap) {
      return shareOf(product / side, tap / kTaps) * shareOf(product % side, tap % kTaps);
    });
  });
}

Vals ToomCook::spreadLine(const Vals& inputs) const {
  return mapped(counting(inputs.size()), [&](size_t point) {
    const std::vector<double> coefficients = vanishingBut(point);
    // Opposite points share the sums of the even and of the odd terms, up to a factor.
    std::optional<Val> result;
    for (auto top = std::ssize(coefficients) - 1; top >= std::ssize(coefficients) - 2; --top) {
      if (coefficients[top] == 0) continue;
      Val part = inputs[top];
      for (auto k = top - 2; k >= 0; k -= 2) {
        if (coefficients[k] != 0) part = plusMultiple(part, inputs[k], coefficients[k] / coefficients[top]);
      }
      result = plusMultiple(result, part, coefficients[top]);
    }
    return *result;
  });
}

Vals ToomCook::collectLine(const Vals& products) const {
  return mapped(counting(outputs()), [&](size_t power) {
    std::optional<Val> sum;
    if (power == 0) sum = products.front();
    if (std::cmp_equal(power + 1, outputs())) sum = products.back();
    for (size_t k = 1; k < points_.size(); k += 2) {
      const Val pair = power % 2 == 0 ? products[k] + products[k + 1] : products[k] - products[k + 1];
      sum = plusMultiple(sum, pair, std::pow(points_[k], power));
    }
    return *sum;
  });
}

Vals ToomCook::spread(const Vals& inputs) const {
  return alongBothAxes(inputs, products(), [&](const Vals& line) { return spreadLine(line); });
}

Vals ToomCook::collect(const Vals& products) const {
  return alongBothAxes(products, this->products(), [&](const Vals& line) { return collectLine(line); });
}

}  // namespace ingot::kernel::cpu
