#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace ingot {

/// Inclusive bounds on an integer. The int64 limits stand for "unbounded", and arithmetic saturates there.
struct Interval {
  static constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  static constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

  int64_t lo = kLowest;
  int64_t hi = kHighest;

  bool contains(int64_t value) const { return lo <= value && value <= hi; }
  bool within(Interval outer) const { return outer.lo <= lo && hi <= outer.hi; }
  auto operator<=>(const Interval&) const = default;
};

inline int64_t saturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? Interval::kLowest : Interval::kHighest;
  return sum;
}

inline int64_t saturatingMultiply(int64_t a, int64_t b) {
  const int64_t limit = (a < 0) == (b < 0) ? Interval::kHighest : Interval::kLowest;
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return limit;
  const auto unbounded = [](int64_t x) { return x == Interval::kLowest || x == Interval::kHighest; };
  return product != 0 && (unbounded(a) || unbounded(b)) ? limit : product;
}

/// Division that rounds down, by a positive divisor.
inline int64_t divideDown(int64_t a, int64_t divisor) { return (a / divisor) - (a % divisor < 0 ? 1 : 0); }
inline int64_t divideUp(int64_t a, int64_t divisor) { return (a / divisor) + (a % divisor > 0 ? 1 : 0); }
inline int64_t roundUp(int64_t a, int64_t multiple) { return divideUp(a, multiple) * multiple; }

inline Interval operator+(Interval a, Interval b) {
  return {a.lo == Interval::kLowest || b.lo == Interval::kLowest ? Interval::kLowest : saturatingAdd(a.lo, b.lo),
          a.hi == Interval::kHighest || b.hi == Interval::kHighest ? Interval::kHighest : saturatingAdd(a.hi, b.hi)};
}

inline Interval operator*(Interval a, Interval b) {
  const auto [lo, hi] = std::minmax({saturatingMultiply(a.lo, b.lo), saturatingMultiply(a.lo, b.hi),
                                     saturatingMultiply(a.hi, b.lo), saturatingMultiply(a.hi, b.hi)});
  return {lo, hi};
}

inline Interval hull(Interval a, Interval b) { return {std::min(a.lo, b.lo), std::max(a.hi, b.hi)}; }

}  // namespace ingot
