#pragma once

#include "backends/package/manifest.hpp"
#include "tools/profile/tree.hpp"

namespace ingot {

/// The leaves of a tree, the costliest first.
std::vector<const Branch*> rankLaunches(const Branch& tree);

struct OperatorCost {
  std::string name;
  Totals totals;
  size_t launches = 0;
};

/// The costliest first. A kernel counts for the operator that the others in it are fused into.
std::vector<OperatorCost> rankOperators(const Branch& tree, const std::vector<Manifest::Kernel>& kernels);

/// For a package that does not say, or a kernel that no node asked for, it is the generator.
const std::string& operatorOf(const Manifest::Kernel& kernel);

}  // namespace ingot
