// Layouts flow forward. A contraction writes with its columns fastest, which makes the results of convolutions
// channels-last, and every other kernel keeps the order of what it reads. So a transpose moves no data.
#include <cmath>

#include "compiler/graph/queries.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/passes/usage.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// How far one step along each axis moves in memory; 0 along an axis that the offset ignores.
std::vector<double> stepsOf(Expr offset, const Shape& domain) {
  const Expr origin = substituteIndices(offset, Index(domain.size()));
  return mapped(counting(domain.size()), [&](size_t axis) {
    const Expr moved = substituteIndices(offset, placed(Index(domain.size()), {axis}, {1}));
    return std::abs(typicalCount({moved - origin}));
  });
}

/// The steps of the access that the loops should follow: a row-major store if there is one, since scattered writes
/// cost more than scattered reads, and otherwise the load that spans the most of the domain.
std::vector<double> leadingSteps(const Group& group, const FusedGraph& fused) {
  std::vector<Reads::Load> accesses;
  for (const Store& store : group.stores) {
    const bool fixed = fused.rowMajor.contains(store.target) || fused.layouts.contains(store.target);
    if (fixed && group.kind == GroupKind::Pointwise) accesses.push_back({store.target, store.targetIndex});
  }
  for (const Reads::Load& load : readsOf(group, fused).loads) {
    if (!load.value.as<op::Constant>()) accesses.push_back(load);
  }
  std::vector<double> best(group.domain.size());
  double widestSpan = 1;
  for (const auto& [value, index] : accesses) {
    const std::vector<double> steps = stepsOf(fused.storageOf(value).offsetOf(index, value.shape()), group.domain);
    const Axes moving = filtered(counting(steps.size()), [&](size_t axis) { return steps[axis] != 0; });
    if (const double span = typicalCount(picked(group.domain, moving)); span > widestSpan) {
      widestSpan = span;
      best = steps;
    }
  }
  return best;
}

Axes orderByMemory(const Group& group, const FusedGraph& fused) {
  const std::vector<double> steps = leadingSteps(group, fused);
  const Axes moving = filtered(counting(steps.size()), [&](size_t axis) { return steps[axis] != 0; });
  Axes sorted = moving;
  // A window's own axis steps as far as the axis it slides along. The latter is longer, and so goes inside.
  std::ranges::stable_sort(sorted, std::greater<>(),
                           [&](size_t axis) { return std::pair(steps[axis], contains(group.reduced, axis)); });
  Axes order = placed(counting(steps.size()), moving, sorted);
  for (const auto& [value, index] : readsOf(group, fused).loads) {
    if (!isPaddedTable(value) || !fused.rowMajor.contains(value)) continue;
    const Index at = anyIndex(group.domain);
    std::ranges::stable_partition(order, [&](size_t axis) { return at[axis] != index.back(); });
  }
  return order;
}

Axes loopOrderOf(const Group& group, const FusedGraph& fused) {
  if (group.kind == GroupKind::Pointwise || group.kind == GroupKind::Reduction) return orderByMemory(group, fused);
  Axes order = counting(group.domain.size());
  if (group.kind == GroupKind::Contraction) {
    const Axes columns = columnAxesOf(*group.anchors[0].node);
    std::ranges::stable_partition(order, [&](size_t axis) { return !contains(columns, axis); });
  }
  return order;
}

/// Lays out a product's left operand with the axes that these of its summed ones move last, if `mayMove` allows.
void layOutLast(FusedGraph& fused, const Node& contraction, size_t summedAxes,
                const std::function<bool(Value)>& mayMove) {
  const Shape domain = domainOf(contraction);
  Index index = picked(anyIndex(domain), contraction.as<op::Contract>()->lhsAxes);
  Value value = contraction.inputs[0];
  for (; !fused.stored.contains(value) && (value.as<op::View>() || isWidening(value)); value = value.input(0)) {
    if (value.as<op::View>()) index = substituteIndices(value.as<op::View>()->index, index);
  }
  if (fused.rowMajor.contains(value) || !fused.stored.contains(value) || !mayMove(value)) return;
  const Index at = anyIndex(domain);
  Axes order = counting(value.rank());
  std::ranges::stable_partition(order, [&](size_t axis) {
    return std::ranges::none_of(std::span(at).last(summedAxes), [&](const Expr& k) { return index[axis].mentions(k); });
  });
  fused.layouts[value] = {order};
}

bool isStack(Value value) {
  const auto* concat = value.as<op::Concat>();
  return concat != nullptr && value.shape()[concat->axis] == std::ssize(value.node->inputs);
}

}  // namespace

void layOutPartsForProducts(FusedGraph& fused) {
  std::unordered_set<Value> attended;
  for (const Group& group : fused.groups) {
    for (const Store& store : group.stores) {
      if (group.kind == GroupKind::Attention && store.source == store.target) attended.insert(store.target);
    }
    if (group.kind != GroupKind::Contraction) continue;
    const Node& node = *group.anchors[0].node;
    const bool isMatmul = node.as<op::Contract>()->summed.size() == 1;
    layOutLast(fused, node, node.as<op::Contract>()->summed.size(),
               [&](Value operand) { return attended.contains(operand) || (isMatmul && isStack(operand)); });
  }
}

void layOutTablesForReaders(FusedGraph& fused) {
  constexpr double kFewestReads = 8;
  std::unordered_set<Value> movable;
  for (const Group& group : fused.groups) {
    if (group.kind != GroupKind::Pointwise || group.domain.empty()) continue;
    const Expr innermost = anyIndex(group.domain)[group.loopOrder.back()];
    for (const Reads::Load& load : readsOf(group, fused).loads) {
      const bool isTable = kFewestReads * typicalCount(load.value.shape()) <= typicalCount(group.domain);
      if (!isTable || innermost.isConstant() || movable.erase(load.value) == 0) continue;
      std::ranges::stable_partition(fused.layouts.at(load.value).order,
                                    [&](size_t axis) { return !load.index[axis].mentions(innermost); });
    }
    for (const Store& store : group.stores) {
      if (!fused.rowMajor.contains(store.target) && !fused.layouts.at(store.target).capacity)
        movable.insert(store.target);
    }
  }
}

Axes stackedAxesOf(const Store& store) {
  return filtered(counting(store.target.rank()), [&](size_t axis) {
    return !store.targetIndex[axis].hasIndices() && store.target.shape()[axis] != 1;
  });
}

Storage storageForWriter(const Group& group, const Store& store) {
  // The loops say nothing of where these belong, so they keep their places.
  const Axes stacked = stackedAxesOf(store);
  const Axes following = storageFollowing(group, store.targetIndex).order;
  return {placed(counting(following.size()), otherAxes(following.size(), stacked),
                 filtered(following, [&](size_t axis) { return !contains(stacked, axis); }))};
}

void chooseLayouts(FusedGraph& fused, StorageRule storageFor) {
  for (const Cache& cache : fused.caches) {
    for (const Value value : valuesIn(cache, *fused.graph)) {
      Storage& storage = fused.layouts[value] = {.order = counting(value.rank()), .shift = cache.shift};
      if (!cache.shiftOfOutput) storage.capacity = {cache.axis, cache.capacity};
      if (cache.shiftOfOutput && !value.as<op::Parameter>()) storage.shift = *cache.shiftOfOutput;
    }
  }
  for (const Group& group : fused.groups) {
    if (group.kind != GroupKind::Contraction) continue;
    const Node& node = *group.anchors[0].node;
    const bool takesWords = node.inputs[0].dtype() != node.types[0].dtype || node.as<op::Contract>()->keepsInputsNarrow;
    // Such a product takes its left operand a word at a time, so there the last summed axis must be the fastest.
    if (takesWords && domainOf(node).back() != 1)
      layOutLast(fused, node, 1, [](Value operand) { return !operand.as<op::Parameter>(); });
  }
  for (Group& group : fused.groups) {
    group.loopOrder = loopOrderOf(group, fused);
    for (const Store& store : group.stores) {
      if (fused.rowMajor.contains(store.target) || fused.layouts.contains(store.target)) continue;
      fused.layouts[store.target] = storageFor(group, store);
    }
  }
}

}  // namespace ingot
