#pragma once

#include <functional>
#include <unordered_map>

#include "compiler/sym/indexing.hpp"

namespace ingot::kernel {

/// The sizes at which cost models judge a kernel. It is right at all others too.
class Sizes {
 public:
  /// A symbol that is given no value takes a middling one.
  Sizes with(const std::vector<std::pair<Expr, int64_t>>& values) const;
  Sizes with(Expr symbol, int64_t value) const { return with({{symbol, value}}); }

  int64_t of(Expr size) const;
  double countOf(const Shape& shape) const;
  /// The elements of one sample of a tensor. A free first size is taken to be the batch, and other symbols without a
  /// value to be the sides of a small photograph.
  double sampleOf(const Shape& shape) const;

 private:
  std::unordered_map<Expr, int64_t> given_;
  /// What `of` has answered.
  mutable std::unordered_map<Expr, int64_t> known_;
};

/// Cost models tell that many threads of a CPU, or fewer, from more.
inline constexpr int64_t kFewThreads = 2;

/// A kernel's time at any sizes, in cycles of one core or of a whole device.
using Estimate = std::function<double(const Sizes&)>;

}  // namespace ingot::kernel
