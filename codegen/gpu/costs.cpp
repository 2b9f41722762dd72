#include "codegen/gpu/costs.hpp"

#include <bit>
#include <cmath>

namespace ingot::kernel::gpu {

int64_t powerOfTwoWithin(double wanted, int64_t most) {
  return static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::clamp(wanted, 1.0, static_cast<double>(most)))));
}

double streamingCycles(const Target& target, double threads, double rounds, double bytes) {
  constexpr double kResidentThreads = 1024;
  const auto multiprocessors = static_cast<double>(target.multiprocessors);
  const double waves = std::max(threads / multiprocessors / kResidentThreads, 1.0);
  return std::hypot(waves * rounds * kMemoryLatency, bytes / multiprocessors / kCacheBytesPerCycle);
}

Estimate streamingEstimate(const Target& target, const Shape& threads, Expr rounds, const Shape& bytes) {
  return [=](const Sizes& sizes) {
    return streamingCycles(target, sizes.countOf(threads), sizes.countOf({rounds}), sizes.countOf(bytes));
  };
}

}  // namespace ingot::kernel::gpu
