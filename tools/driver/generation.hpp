#pragma once

#include "codegen/sizes.hpp"
#include "compiler/schedule/lowering.hpp"
#include "tools/driver/backend.hpp"

namespace ingot {

/// Options of no generator. One keeps a single variant of each launch, for all sizes. With the other at 0, projections
/// to queries, keys and values stay apart.
inline constexpr const char* kOnlyVariant = "variant";
inline constexpr const char* kMergeProjections = "merge";

/// Has a generator decide and write each group's kernels for each target, and joins launches into chains. An option
/// follows the first that speaks of it: `launchOptions`, the hints, `forcedOptions`, the random seed or the cost model.
/// Each hint that no kernel can take gets a note. Each copy has its likely sizes, the most usual first.
LoweredModel generateLaunches(const std::vector<FusedCopy>& copies,
                              const std::vector<std::vector<kernel::Sizes>>& likelySizes,
                              const std::vector<Hint>& hints, const Backend& backend, const CompileOptions& options);
/// A lookup table that a product also multiplies by is stored once, in the form that the product's generator wants.
void readTablesAsPacked(FusedGraph& fused, const Backend& backend, const Settings& settings = {});

/// Layers that differ only in their buffers and sizes share one kernel.
void shareEqualKernels(LoweredModel& model);

}  // namespace ingot
