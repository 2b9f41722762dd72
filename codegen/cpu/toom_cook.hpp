// The Toom-Cook form of a filter with three taps: `outputs` neighbouring results from `outputs + 2` products.
#pragma once

#include "codegen/ir/writer.hpp"

namespace ingot::kernel::cpu {

class ToomCook {
 public:
  static constexpr int64_t kTaps = 3;

  /// For 2 or 4 outputs.
  explicit ToomCook(int64_t outputs);

  int64_t outputs() const { return products() - kTaps + 1; }
  int64_t products() const { return std::ssize(points_) + 1; }

  // These work on squares, in row-major order.

  /// For each product, the share of each tap in its weight.
  std::vector<std::vector<double>> weightMixture() const;
  /// From inputs to the other factors of the products.
  Vals spread(const Vals& inputs) const;
  /// From products to outputs.
  Vals collect(const Vals& products) const;

 private:
  Vals spreadLine(const Vals& inputs) const;
  Vals collectLine(const Vals& products) const;
  /// The coefficients, lowest first, of the polynomial that is 0 at all the points but one.
  std::vector<double> vanishingBut(size_t point) const;

  /// 0, then pairs of opposite sign. The last product belongs to infinity.
  std::vector<double> points_;
};

}  // namespace ingot::kernel::cpu
