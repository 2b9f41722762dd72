// On a GPU a launch costs more than normalising one row many times over. So where only products of a vector and a
// matrix read a norm, its kernel goes, and each of them works out the norm's statistics for itself.
#include <ranges>

#include "compiler/graph/queries.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

constexpr size_t kMostStatistics = 3;
/// Floating values are traced once for each path that leads to them.
constexpr size_t kMostMembers = 24;

bool isNormOfOneRow(const Group& group, const FusedGraph& fused) {
  const auto isCheap = [](Value member) {
    const auto* map = member.as<op::Map>();
    return member.dtype() == DType::F32 &&
           (map != nullptr ? !isTranscendental(map->function) : !member.as<op::Gather>());
  };
  const auto isOneNumber = [](const Anchor& anchor) { return product(anchor.node->types[0].shape) == 1; };
  if (group.kind != GroupKind::Reduction || group.stores.size() != 1) return false;
  const Store& store = group.stores[0];
  return store.source == store.target && !fused.rowMajor.contains(store.target) && isStatic(group.domain) &&
         group.anchors.size() <= kMostStatistics && group.members.size() <= kMostMembers &&
         std::ranges::all_of(group.anchors, isOneNumber) &&
         std::ranges::all_of(group.members | std::views::keys, isCheap);
}

bool multipliesVectorByWeights(const Group& group, const FusedGraph& fused) {
  if (group.kind != GroupKind::Contraction) return false;
  const Node& node = *group.anchors[0].node;
  const Axes columns = columnAxesOf(node);
  const auto isColumn = [&](size_t axis) { return contains(columns, axis); };
  const bool takesBytes = node.inputs[0].dtype() != node.inputs[1].dtype();
  return (node.types[0].dtype == DType::F32 || takesBytes) && isStatic(domainOf(node)) &&
         product(domainOf(node)) != 0 &&
         product(picked(group.domain, filtered(counting(group.domain.size()), std::not_fn(isColumn)))) == 1 &&
         !fused.stored.contains(viewedValue(node.inputs[1]));
}

void dissolveNorms(FusedGraph& fused) {
  std::unordered_map<Value, std::vector<Group*>> readers;
  for (Group& group : fused.groups) {
    for (const Reads::Load& load : readsOf(group, fused).loads) readers[load.value].push_back(&group);
  }
  for (Group& norm : fused.groups) {
    if (!isNormOfOneRow(norm, fused)) continue;
    const Value row = norm.stores[0].target;
    const auto takesRow = [&](const Group* reader) {
      return reader->isVectorProduct && viewedValue(reader->anchors[0].node->inputs[0]) == row &&
             std::ranges::count(readers[row], reader) == 1;
    };
    if (!std::ranges::all_of(readers[row], takesRow)) continue;
    for (Group* reader : readers[row])
      reader->statistics = mapped(norm.anchors, [](const Anchor& anchor) { return anchor.node->result(); });
    fused.stored.erase(row);
    fused.layouts.erase(row);
    norm = {};
  }
  for (auto& [block, stages] : fused.stages) {
    std::erase_if(stages, [&](const Stage& stage) {
      const auto* group = std::get_if<size_t>(&stage);
      return group != nullptr && fused.groups[*group].stores.empty();
    });
  }
}

}  // namespace

void findVectorProducts(FusedGraph& fused) {
  for (Group& group : fused.groups) group.isVectorProduct = multipliesVectorByWeights(group, fused);
  const auto isOtherProduct = [](const Group& group) {
    return group.kind == GroupKind::Contraction && !group.isVectorProduct;
  };
  fused.streamsWeights =
      std::ranges::any_of(fused.groups, &Group::isVectorProduct) && std::ranges::none_of(fused.groups, isOtherProduct);
  dissolveNorms(fused);
}

}  // namespace ingot
