// What the cost models of the GPU generators share.
#pragma once

#include "codegen/decider.hpp"

namespace ingot::kernel::gpu {

/// From a load that misses the first-level cache to its use, in cycles.
inline constexpr double kMemoryLatency = 900;
/// What a multiprocessor gets from the second-level cache.
inline constexpr double kCacheBytesPerCycle = 48;

/// Enough to give every scheduler of the device a few warps.
inline int64_t busyThreads(const Target& target) { return target.multiprocessors * 256; }

/// The largest power of two that passes neither, and at least 1.
int64_t powerOfTwoWithin(double wanted, int64_t most);

/// For a kernel that does little but load. Each of its threads waits for memory `rounds` times, one after another.
double streamingCycles(const Target& target, double threads, double rounds, double bytes);
Estimate streamingEstimate(const Target& target, const Shape& threads, Expr rounds, const Shape& bytes);

}  // namespace ingot::kernel::gpu
