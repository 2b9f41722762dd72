#pragma once

#include "codegen/gpu/feeder.hpp"
#include "codegen/gpu/tile_plan.hpp"
#include "codegen/scores.hpp"

namespace ingot::kernel::gpu {

struct AttentionDesign {
  /// The two products.
  TilePlan scoring;
  TilePlan weighing;
  /// The threads that turn one query's scores into weights.
  Team team;
  Feeder::Route queries;
  Feeder::Route keys;
  Feeder::Route values;
  /// Whether to look for the last block of keys that a block's queries see.
  bool skipsHiddenKeys = false;
};

/// The queries, keys and values of one head.
std::array<Factor, 3> factorsOf(const Problem& problem, const AttentionShape& shape, const Index& head);
/// To ask questions of those.
Index anyHeadOf(const Shape& heads);

AttentionDesign decideAttention(Decider& decider);
void write(GpuContext& context, const AttentionDesign& design);

}  // namespace ingot::kernel::gpu
