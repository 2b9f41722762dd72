#include "compiler/passes/fused_graph.hpp"

#include <array>
#include <cmath>
#include <ostream>
#include <ranges>

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

class ReadTracer {
 public:
  ReadTracer(const Group& group, const FusedGraph& fused) : group_(group), fused_(fused) {}

  Reads run() {
    for (const Anchor& anchor : group_.anchors) {
      visited_.insert(anchor.node->result());
      credit(*anchor.node);
    }
    for (const Anchor& anchor : group_.anchors) {
      // A scatter's data is copied by an earlier group.
      for (const Value input : anchor.node->inputs | std::views::drop(group_.kind == GroupKind::Scatter ? 1 : 0)) {
        trace(input, anchor.operandIndex.empty() ? Index(input.rank()) : anchor.operandIndex);
      }
    }
    for (const Store& store : group_.stores) {
      trace(store.source, store.placement.index);
      credit(*store.target.node);
    }
    return reads_;
  }

 private:
  void credit(const Node& node) {
    for (const std::string& origin : node.origins) addUnique(reads_.origins, origin);
  }

  void trace(Value value, Index index) {
    if (splatOf(value) && !fused_.stored.contains(value)) return;
    if (fused_.isLoaded(value, group_)) return reads_.loads.push_back({value, index});
    if (const auto member = group_.members.find(value); member != group_.members.end()) {
      if (!visited_.insert(value).second) return;
      index = member->second.index;
    }
    if (const auto* iota = value.as<op::Iota>()) reads_.formulas.push_back(substituteIndices(iota->element, index));
    if (const auto* view = value.as<op::View>()) {
      reads_.formulas.push_back(substituteIndices(view->mask, index));
      index = substituteIndices(view->index, index);
    }
    Values inputs = value.node->inputs;
    if (const auto* gather = value.as<op::Gather>()) {
      reads_.isIndirect = true;
      const Axes& indirect = gather->addressing.indirectAxes;
      trace(inputs[0], substituteIndices(placed(gather->addressing.index, indirect, Index(indirect.size())), index));
      inputs.erase(inputs.begin());
    }
    for (const Value input : inputs) trace(input, index);
    credit(*value.node);
  }

  const Group& group_;
  const FusedGraph& fused_;
  std::unordered_set<Value> visited_;
  Reads reads_;
};

/// About how many turns of the innermost loop pass before `coordinate` changes, given that figure for each axis.
double periodOf(Expr coordinate, const std::vector<double>& axisPeriods) {
  double period = HUGE_VAL;
  for (const Term& term : coordinate.terms()) {
    for (const Atom* factor : term.factors) {
      if (factor->kind == AtomKind::Index) {
        period = std::min(period, axisPeriods[factor->number]);
        continue;
      }
      const double slowdown =
          factor->kind == AtomKind::FloorDiv ? std::max(typicalCount({factor->operands[1]}), 2.0) : 1;
      for (const Expr operand : factor->operands) period = std::min(period, periodOf(operand, axisPeriods) * slowdown);
    }
  }
  return period;
}

void printBlock(std::ostream& out, const FusedGraph& fused, const Block& block, const std::string& indent) {
  for (const Stage& stage : fused.stages.at(&block)) {
    if (const auto* node = std::get_if<const Node*>(&stage)) {
      out << indent << describe((*node)->operation) << '\n';
      for (const Block* nested : (*node)->blocks()) printBlock(out, fused, *nested, indent + "    ");
      continue;
    }
    const Group& group = fused.groups[std::get<size_t>(stage)];
    out << indent << group.kind << " over [" << join(group.domain) << "] reducing [" << join(group.reduced)
        << "] in order [" << join(group.loopOrder) << "]\n";
    Values members;
    for (const auto& [value, placement] : group.members) members.push_back(value);
    std::ranges::sort(members, {}, [](Value value) { return value.node->id; });
    for (const Value member : members) out << indent << "  " << *member.node << '\n';
    for (const Store& store : group.stores) {
      out << indent << "  store " << store.source << " to " << store.target << '[' << join(store.targetIndex)
          << "] in order [" << join(fused.storageOf(store.target).order) << "] as " << fused.storedType(store.target)
          << '\n';
    }
  }
}

}  // namespace

Expr Storage::offsetOf(const Index& index, const Shape& shape) const {
  const Index at = picked(index, order);
  const Shape sizes = picked(capacity ? placed(shape, {capacity->first}, {capacity->second}) : shape, order);
  if (!panelWidth) return flatten(at, sizes) + substituteIndices(shift, index);
  return (floorDiv(at[1], *panelWidth) * sizes[0] + at[0]) * *panelWidth + mod(at[1], *panelWidth);
}

Storage FusedGraph::storageOf(Value value) const {
  const auto found = layouts.find(value);
  return found != layouts.end() ? found->second : Storage{counting(value.rank())};
}

bool FusedGraph::isLoaded(Value value, const Group& group) const {
  return value.as<op::Constant>() || (stored.contains(value) && !group.members.contains(value));
}

Reads readsOf(const Group& group, const FusedGraph& fused) { return ReadTracer(group, fused).run(); }

Storage storageFollowing(const Group& group, const Index& index) {
  std::vector<double> axisPeriods(group.domain.size());
  double turns = 1;
  for (const size_t axis : group.loopOrder | std::views::reverse) {
    axisPeriods[axis] = turns;
    turns *= std::max(typicalCount({group.domain[axis]}), 2.0);
  }
  const std::vector<double> periods = mapped(index, [&](Expr at) { return periodOf(at, axisPeriods); });
  Axes order = counting(index.size());
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t axis) { return periods[axis]; });
  return {order};
}

void verify(const FusedGraph& fused, std::string_view pass) {
  const auto require = [&](bool holds, const std::string& fault) {
    invariant(holds, text("after ", pass, ": ", fault));
  };
  std::unordered_set<Value> written;
  for (const Group& group : fused.groups) {
    require(std::ranges::is_permutation(group.loopOrder, counting(group.domain.size())), "a loop order is incomplete");
    // These work in their result's buffer.
    if (group.kind == GroupKind::Sort || group.kind == GroupKind::Forest) written.insert(group.stores[0].target);
    for (const auto& [value, index] : readsOf(group, fused).loads) {
      const bool given = value.as<op::Constant>() || value.as<op::Parameter>() || value.node->hasEffects();
      require(given || written.contains(value), text(value, " is read before it is stored"));
      require(index.size() == value.rank(), text(value, " is read with an index of the wrong rank"));
    }
    for (const Store& store : group.stores) {
      const Storage storage = fused.storageOf(store.target);
      const Axes axes = counting(store.target.rank());
      const bool fits = fused.rowMajor.contains(store.target)
                            ? storage.order == axes && (!storage.narrowed || storage.capacity)
                            : std::ranges::is_permutation(storage.order, axes);
      require(fits && fused.stored.contains(store.target), text(store.target, " has no fitting buffer"));
      written.insert(store.target);
    }
  }
}

std::ostream& operator<<(std::ostream& out, GroupKind kind) {
  constexpr std::array kNames = {"pointwise", "reduction", "contraction", "attention",
                                 "scan",      "scatter",   "sort",        "forest"};
  return out << kNames[static_cast<size_t>(kind)];
}

std::ostream& operator<<(std::ostream& out, const FusedGraph& fused) {
  printBlock(out, fused, fused.graph->body, "");
  return out;
}

}  // namespace ingot
