#include "tools/profile/ranking.hpp"

#include <algorithm>

namespace ingot {
namespace {

void addLeaves(const Branch& branch, std::vector<const Branch*>& leaves) {
  if (branch.launch) leaves.push_back(&branch);
  for (const Branch& child : branch.children) addLeaves(child, leaves);
}

}  // namespace

std::vector<const Branch*> rankLaunches(const Branch& tree) {
  std::vector<const Branch*> leaves;
  addLeaves(tree, leaves);
  std::ranges::stable_sort(leaves, std::greater(), [](const Branch* leaf) { return leaf->totals.seconds; });
  return leaves;
}

std::vector<OperatorCost> rankOperators(const Branch& tree, const std::vector<Manifest::Kernel>& kernels) {
  std::vector<OperatorCost> costs;
  for (const Branch* leaf : rankLaunches(tree)) {
    const std::string& name = operatorOf(kernels[leaf->launch.value()]);
    const auto found = std::ranges::find(costs, name, &OperatorCost::name);
    OperatorCost& cost = found != costs.end() ? *found : costs.emplace_back(name);
    cost.totals += leaf->totals;
    ++cost.launches;
  }
  std::ranges::stable_sort(costs, std::greater(), [](const OperatorCost& cost) { return cost.totals.seconds; });
  return costs;
}

const std::string& operatorOf(const Manifest::Kernel& kernel) {
  return kernel.mainOperator.empty() ? kernel.generator : kernel.mainOperator;
}

}  // namespace ingot
