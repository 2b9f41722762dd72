#pragma once

#include <chrono>
#include <functional>
#include <vector>

namespace ingot {

using Seconds = std::chrono::duration<double>;

/// Durations of one thing, in seconds.
class Samples {
 public:
  void add(double seconds) { seconds_.push_back(seconds); }
  size_t count() const { return seconds_.size(); }
  /// The duration that this share of the samples does not exceed; 0 if there are none.
  double quantile(double share) const;
  double median() const { return quantile(0.5); }

 private:
  std::vector<double> seconds_;
};

/// Times each call for about `budget`. They take turns in blocks, so that a change in the machine's speed falls on all
/// alike, and each block starts once the workers of the one before have stopped spinning.
std::vector<Samples> timeInterleaved(const std::vector<std::function<void()>>& calls, Seconds budget);

}  // namespace ingot
