// The CPU's kernel generators, one file each.
#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel::cpu {

/// What the generators need to know about a processor.
struct Processor {
  int vectorBytes = 16;
  int vectorRegisters = 16;
  bool convertsHalves = false;
  /// Whether it has instructions for Dot on bytes, for Dot on bfloat16, and for MultiplyBlocks.
  bool multipliesBytes = false;
  bool multipliesBfloats = false;
  bool multipliesBlocks = false;
  /// Whether a multiply-add can take one factor from a lane of a register, so that one load serves several steps.
  bool multipliesByLane = false;
  /// The share of a core's second-level cache that a kernel may count on.
  int64_t cacheBytes = int64_t{512} << 10;
};

Generated generate(const Group& group, const FusedGraph& fused, const Processor& processor, const Chooser& chooser);

/// Pointwise groups and reductions. Returns the name of the form that it chose.
std::string writeLoops(Context& context, const Processor& processor);
void writeContraction(Context& context, const Processor& processor);
/// Writes nothing unless the contraction is a convolution that gains by it.
bool tryWinograd(Context& context, const Processor& processor);
/// Writes nothing unless the product suits a matrix unit.
bool tryBlockProduct(Context& context, const Processor& processor);
void writeAttention(Context& context, const Processor& processor);

}  // namespace ingot::kernel::cpu
