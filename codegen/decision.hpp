// The way from a group to its kernel: `decide`, and then `emit`.
#pragma once

#include <memory>

#include "codegen/choice.hpp"
#include "codegen/ir/kernel.hpp"
#include "codegen/problem.hpp"
#include "codegen/sizes.hpp"
#include "compiler/schedule/lowering.hpp"

namespace ingot::kernel {

/// One generator's own record of its tiles, loops and layouts.
struct Design;

/// All that is settled about a kernel before any of it is written.
struct Decision {
  Problem problem;
  std::string generator;
  /// In the order in which they were met.
  std::vector<Choice> choices;
  /// The form in which the kernel takes each constant of more than one element. One constant may have several.
  std::vector<Packing> packings;
  /// To compare decisions for one target.
  Estimate cycles;
  std::shared_ptr<const Design> design;
};

/// Depends on its arguments alone, and writes no code. Without a chooser every option is the cost model's.
Decision decide(const Group& group, const FusedGraph& fused, const Sizes& sizes, const Target& target,
                const Chooser& chooser = {});

struct Generated {
  Kernel kernel;
  PlannedLaunch planned;
};

Generated emit(const Decision& decision);

}  // namespace ingot::kernel
