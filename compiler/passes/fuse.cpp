// Fusion is greedy and runs forward. Each node joins the latest group that it depends on, provided that it needs only
// the elements that the group holds at one position. Failing that it floats, or starts a group.
#include <ranges>
#include <unordered_set>
#include <utility>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/slices.hpp"
#include "compiler/passes/usage.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

/// Generators repeat a group's maps for each register of a tile, so these bound the size of a kernel.
constexpr size_t kMostMembers = 96;
constexpr size_t kMostFloatingNodes = 32;

using GroupId = size_t;

/// The axes of the domain that some coordinate depends on.
Axes axesIn(const Index& coordinates, const Shape& domain) {
  return filtered(counting(domain.size()), [&](size_t axis) {
    return std::ranges::any_of(coordinates, [&](Expr at) { return at.mentions(Expr::index(axis, domain[axis])); });
  });
}

class Fusion {
 public:
  Fusion(const Graph& graph, Usages usages, const std::vector<Cache>& caches, size_t mostBuffers)
      : usage_(std::move(usages)), mostBuffers_(mostBuffers) {
    fused_.graph = std::make_shared<const Graph>(graph);
    fused_.caches = caches;
    for (const Cache& cache : caches) {
      if (!cache.shiftOfOutput) inCaches_ = concatenated(inCaches_, valuesIn(cache, graph));
    }
  }

  FusedGraph run() && {
    fuseBlock(fused_.graph->body);
    for (Group& group : fused_.groups) {
      for (const Anchor& anchor : group.anchors) markLoaded(anchor.node->inputs, group);
      for (const auto& [member, placement] : group.members) markLoaded(member.node->inputs, group);
      for (const Store& store : group.stores) markLoaded({store.source}, group);
    }
    for (Group& group : fused_.groups) storeMembers(group);
    return std::move(fused_);
  }

 private:
  struct Site {
    GroupId group;
    Placement placement;
  };

  void fuseBlock(const Block& block) {
    std::vector<Stage>* const outer = std::exchange(stages_, &fused_.stages[&block]);
    firstOpen_ = fused_.groups.size();
    fused_.stored.insert(block.parameters.begin(), block.parameters.end());
    // A check runs as soon as its symbols are bound, so a node may join an earlier group without passing it.
    ptrdiff_t checkPosition = 0;
    for (const Node* node : block.nodes) {
      if (node->as<op::Check>()) {
        stages_->insert(stages_->begin() + checkPosition++, node);
      } else if (node->hasEffects()) {
        for (const Block* nested : node->blocks()) fuseBlock(*nested);
        for (size_t k = 0; k < node->types.size(); ++k) fused_.stored.insert(node->result(k));
        stages_->emplace_back(node);
        if (!node->as<op::Call>()) checkPosition = std::ssize(*stages_);
        firstOpen_ = fused_.groups.size();
      } else {
        fuseNode(*node);
      }
    }
    stages_ = outer;
    firstOpen_ = fused_.groups.size();
  }

  void fuseNode(const Node& node) {
    const Value value = node.result();
    const Usage& usage = usage_[value];
    if (node.as<op::Reduce>()) {
      fuseReduce(node);
    } else if (node.as<op::Concat>()) {
      fuseConcat(node);
    } else if (node.as<op::Scatter>()) {
      fuseScatter(node);
    } else if (node.as<op::Sort>() || node.as<op::Forest>()) {
      startAlone(node.as<op::Sort>() ? GroupKind::Sort : GroupKind::Forest, node);
    } else if (node.as<op::Contract>()) {
      startWithAnchor(GroupKind::Contraction, {&node});
    } else if (node.as<op::Attention>()) {
      startWithAnchor(GroupKind::Attention, {&node});
    } else if (node.as<op::Scan>()) {
      startWithAnchor(GroupKind::Scan, {&node, anyIndex(value.shape())});
    } else if (usage.needsBuffer || (node.as<op::Map>() && !usage.isDecoded) || node.as<op::Gather>()) {
      fuseElementwise(value, usage);
    }
    if (usage.needsBuffer) fused_.stored.insert(value);
    if (usage.rowMajor) fused_.rowMajor.insert(value);
  }

  void fuseElementwise(Value value, const Usage& usage) {
    if (usage.isChosenWeights && !usage.needsBuffer) return;
    if (usage.masksScores && !usage.needsBuffer && floatingNodes(value) <= kMostFloatingNodes) return;
    const bool mayFloat =
        !usage.needsBuffer && !usage.reread && usage.readers.size() == 1 && floatingNodes(value) <= kMostFloatingNodes;
    // Its input is stored for others anyway; joining would store this too, only for the reduce to load it.
    const bool feedsReduce = mayFloat && (*usage.readers.begin())->as<op::Reduce>() &&
                             std::ranges::all_of(value.node->inputs, [&](Value input) {
                               return splatOf(input) || usage_[viewedValue(input)].readers.size() > 1;
                             });
    if (feedsReduce) return;
    if (const auto site = siteFor(value)) return enrol(value, *site);
    if (!mayFloat) enrol(value, start(GroupKind::Pointwise, value.shape()));
  }

  void fuseReduce(const Node& node) {
    const Axes& axes = node.as<op::Reduce>()->axes;
    const Value input = node.inputs[0];
    std::optional<Site> site = siteFor(input);
    if (!site || !adoptRows(*site, input.shape(), axes)) {
      site = start(GroupKind::Reduction, input.shape());
      fused_.groups[site->group].reduced = axes;
    }
    fused_.groups[site->group].anchors.push_back({&node, site->placement.index});
    enrol(node.result(), {site->group, {placed(site->placement.index, axes, Index(axes.size())), true}});
  }

  /// Whether reducing `axes` of the value at this site reduces the group's rows. A pointwise group gains rows.
  bool adoptRows(const Site& site, const Shape& shape, const Axes& axes) {
    Group& group = fused_.groups[site.group];
    const Index& index = site.placement.index;
    const Axes reduced = axesIn(picked(index, axes), group.domain);
    const Axes kept = axesIn(picked(index, otherAxes(shape.size(), axes)), group.domain);
    const bool separate = !site.placement.perRow && std::ranges::find_first_of(reduced, kept) == reduced.end() &&
                          product(picked(shape, axes)) == product(picked(group.domain, reduced)) &&
                          product(shape) == product(group.domain) && !reduced.empty();
    if (!separate) return false;
    if (group.kind == GroupKind::Reduction) {
      return reduced == filtered(group.reduced, [&](size_t axis) { return group.domain[axis] != 1; });
    }
    if (group.kind != GroupKind::Pointwise) return false;
    group.kind = GroupKind::Reduction;
    group.reduced = reduced;
    return true;
  }

  /// Each part is written into its place by the group that computes it, where there is one.
  void fuseConcat(const Node& node) {
    const auto& [axis, firstLength] = *node.as<op::Concat>();
    Expr offset = 0;
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const Value part = node.inputs[k];
      if (k > 0 || !contains(inCaches_, node.result())) storeInto(node.result(), k, offset);
      offset = k == 0 && firstLength ? *firstLength : bracketed(offset + part.shape()[axis]);
    }
  }

  void fuseScatter(const Node& node) {
    storeInto(node.result(), 0, 0);
    const Site site = start(GroupKind::Scatter, node.inputs.back().shape());
    Group& group = fused_.groups[site.group];
    group.anchors = {{&node}};
    group.stores = {{node.inputs.back(), site.placement, node.result(), node.as<op::Scatter>()->addressing.index}};
    readyAfter_[node.result()] = site.group;
  }

  /// Nothing can join what works in its result's buffer.
  void startAlone(GroupKind kind, const Node& node) {
    const Value result = node.result();
    const Site site = start(kind, result.shape());
    fused_.groups[site.group].anchors = {{&node}};
    fused_.groups[site.group].stores = {{result, site.placement, result, site.placement.index}};
    readyAfter_[result] = site.group;
  }

  void storeInto(Value target, size_t part, const Expr& partStart) {
    const Value source = target.input(part);
    const auto targetIndex = [&](Index index) {
      if (const auto* concat = target.as<op::Concat>())
        index[concat->axis] = index[concat->axis] + substituteIndices(partStart, index);
      return index;
    };
    std::optional<Site> site = siteFor(source);
    const auto slice = !site && floats(source) ? invertSlice(source) : std::nullopt;
    if (slice) site = siteFor(source.input(0));
    if (slice && site) {
      const Index& at = site->placement.index;
      fused_.groups[site->group].stores.push_back({source.input(0), site->placement, target,
                                                   targetIndex(substituteIndices(slice->index, at)),
                                                   substituteIndices(slice->mask, at), part, partStart});
    } else {
      if (!site) site = start(GroupKind::Pointwise, source.shape());
      fused_.groups[site->group].stores.push_back(
          {source, site->placement, target, targetIndex(site->placement.index), 1, part, partStart});
    }
    fused_.stored.insert(target);
    readyAfter_[target] = std::max(readyAfter_[target], site->group);
  }

  Site start(GroupKind kind, const Shape& domain) {
    stages_->emplace_back(fused_.groups.size());
    fused_.groups.push_back({.kind = kind, .domain = domain});
    return {fused_.groups.size() - 1, {anyIndex(domain)}};
  }

  void startWithAnchor(GroupKind kind, const Anchor& anchor) {
    const Site site = start(kind, anchor.node->types[0].shape);
    fused_.groups[site.group].anchors = {anchor};
    enrol(anchor.node->result(), site);
  }

  void enrol(Value value, const Site& site) {
    fused_.groups[site.group].members.emplace(value, site.placement);
    readyAfter_[value] = site.group;
  }

  bool floats(Value value) const {
    return !readyAfter_.contains(value) && !fused_.stored.contains(value) && !value.as<op::Constant>();
  }

  size_t floatingNodes(Value value) const {
    if (!floats(value)) return 0;
    size_t count = value.as<op::View>() ? 0 : 1;
    for (const Value input : value.node->inputs) count += floatingNodes(input);
    return count;
  }

  std::optional<GroupId> latestGroup(Value value) const {
    if (const auto found = readyAfter_.find(value); found != readyAfter_.end()) return found->second;
    std::optional<GroupId> latest;
    if (!floats(value)) return latest;
    for (const Value input : value.node->inputs) latest = std::max(latest, latestGroup(input));
    return latest;
  }

  /// Where an open group could compute the value as it goes.
  std::optional<Site> siteFor(Value value) const {
    const std::optional<GroupId> latest = latestGroup(value);
    if (!latest || *latest < firstOpen_) return std::nullopt;
    const Group& group = fused_.groups[*latest];
    if (group.members.size() + group.stores.size() >= kMostMembers) return std::nullopt;
    if (mostBuffers_ != SIZE_MAX && mostBuffersWith(value, group) > mostBuffers_) return std::nullopt;
    std::optional<Placement> placement = inheritedPlacement(value, group);
    // As in x - mean(x), which depends on the group through a broadcast only.
    if (!placement && group.kind == GroupKind::Reduction && value.shape() == group.domain) {
      placement = {anyIndex(group.domain)};
    }
    return placement && isAvailable(value, *placement, *latest) ? std::optional(Site{*latest, *placement})
                                                                : std::nullopt;
  }

  /// Any member may yet be stored.
  size_t mostBuffersWith(Value joining, const Group& group) const {
    std::unordered_set<Value> buffers = {joining};
    const std::function<void(const Values&)> read = [&](const Values& values) {
      for (const Value value : values) {
        if (floats(value)) read(value.node->inputs);
        if (!floats(value) && !splatOf(value)) buffers.insert(value);
      }
    };
    read(floats(joining) ? joining.node->inputs : Values());
    for (const Anchor& anchor : group.anchors) read(anchor.node->inputs);
    for (const Value member : group.members | std::views::keys) read(concatenated(member.node->inputs, {member}));
    for (const Store& store : group.stores) read({store.source, store.target});
    return buffers.size();
  }

  /// The placement that follows from a member's through maps and rearrangements.
  std::optional<Placement> inheritedPlacement(Value value, const Group& group) const {
    if (const auto member = group.members.find(value); member != group.members.end()) return member->second;
    if (!floats(value)) return std::nullopt;
    if (const auto* view = value.as<op::View>()) {
      std::optional<Placement> placement = view->inverse ? inheritedPlacement(value.input(0), group) : std::nullopt;
      if (placement) placement->index = substituteIndices(*view->inverse, placement->index);
      return placement;
    }
    for (const Value input : value.node->inputs | std::views::drop(value.as<op::Gather>() ? 1 : 0)) {
      if (auto placement = inheritedPlacement(input, group)) return placement;
    }
    return std::nullopt;
  }

  /// Whether that element can be had at each position of the group, from its members there and from earlier groups.
  bool isAvailable(Value value, const Placement& wanted, GroupId id) const {
    const Group& group = fused_.groups[id];
    if (latestGroup(value) != id) return true;
    if (!floats(value)) {
      const auto member = group.members.find(value);
      return member != group.members.end() && member->second.index == wanted.index &&
             (member->second.perRow || !wanted.perRow);
    }
    if (const auto* view = value.as<op::View>()) {
      // A view undoes its inverse, whether or not the simplifier can see that.
      if (!floats(value.input(0)) && inheritedPlacement(value, group) == wanted) return true;
      return isAvailable(value.input(0), {substituteIndices(view->index, wanted.index), wanted.perRow}, id);
    }
    if (value.as<op::Gather>() && latestGroup(value.input(0)) == id) return false;
    return std::ranges::all_of(value.node->inputs, [&](Value input) { return isAvailable(input, wanted, id); });
  }

  void markLoaded(const Values& values, const Group& reader) {
    for (const Value value : values) {
      if (floats(value)) {
        markLoaded(value.node->inputs, reader);
      } else if (readyAfter_.contains(value) && !reader.members.contains(value)) {
        fused_.stored.insert(value);
      }
    }
  }

  void storeMembers(Group& group) const {
    for (const auto& [member, placement] : group.members) {
      if (fused_.stored.contains(member)) group.stores.push_back({member, placement, member, placement.index});
    }
    std::ranges::stable_sort(group.stores, {}, [](const Store& store) { return store.target.node->id; });
  }

  Usages usage_;
  size_t mostBuffers_;
  Values inCaches_;
  FusedGraph fused_;
  /// The last group that computes a value or writes a part of it.
  std::unordered_map<Value, GroupId> readyAfter_;
  /// Earlier groups lie in another block, or before a step that binds symbols.
  GroupId firstOpen_ = 0;
  std::vector<Stage>* stages_ = nullptr;
};

}  // namespace

FusedGraph fuse(const Graph& graph, Usages usages, const std::vector<Cache>& caches, size_t mostBuffers) {
  return Fusion(graph, std::move(usages), caches, mostBuffers).run();
}

}  // namespace ingot
