#pragma once

#include "codegen/gpu/feeder.hpp"
#include "codegen/gpu/tile_plan.hpp"

namespace ingot::kernel::gpu {

struct AttentionByCrewsDesign {
  /// The two products. Each warpgroup takes 64 of their rows.
  TilePlan scoring;
  TilePlan weighing;
  /// Of the queries, the keys and the values.
  std::array<Feeder::Route, 3> routes;
  /// What the queries and keys in memory are still to be multiplied by.
  double scale = 1;
  /// How many work-groups share a multiprocessor.
  int64_t residents = 1;
  /// Whether the warpgroups take turns at the tensor cores.
  bool takesTurns = false;
  /// Whether a work-group takes a late block of queries and then an early one, which evens out a causal mask.
  bool pairsBlocks = false;
};

/// Nothing unless the operands lie in memory as 16-bit floats, where a copy engine can fetch them.
std::optional<AttentionByCrewsDesign> decideAttentionByCrews(Decider& decider);
void write(GpuContext& context, const AttentionByCrewsDesign& design);

/// The queries, keys and values of one head, as they lie in memory. `scale` is multiplied by what that leaves out.
std::array<Factor, 3> storedFactorsOf(const Problem& problem, const Index& head, double& scale);

}  // namespace ingot::kernel::gpu
