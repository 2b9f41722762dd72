#include "tools/provider/partition.hpp"

#include <map>
#include <set>

#include "compiler/support/sequences.hpp"
#include "tools/driver/compile.hpp"
#include "tools/provider/context_nodes.hpp"

namespace ingot::provider {
namespace {

/// ONNX Runtime packs elements of fewer than 8 bits, and Ingot's runtime does not.
bool canCross(Ort::ConstValueInfo value, bool isInput) {
  const auto type = tensorTypeOf(value);
  if (!type || (isInput && !hasRank(*type))) return false;
  if (type->GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return !isInput;
  const std::optional<DType> element = dtypeFromNumber(type->GetElementType());
  return element && bitWidth(*element) >= 8;
}

class Partition {
 public:
  Partition(Ort::ConstGraph graph, const cli::CachedCompiler& compiler, const Listener& listener)
      : graph_(graph), compiler_(compiler), listener_(listener) {
    for (const Ort::ConstNode node : graph.GetNodes()) {
      Step step{node, present(concatenated(node.GetInputs(), node.GetImplicitInputs())), present(node.GetOutputs())};
      step.isTaken = node.GetEpName().empty() && !isContextNode(node);
      for (const Ort::ConstValueInfo value : step.reads) readers_[value].push_back(steps_.size());
      for (const Ort::ConstValueInfo value : step.writes) producers_[value] = steps_.size();
      steps_.push_back(std::move(step));
    }
  }

  /// Each node that is left moves borders, so the groups are formed anew until none is.
  std::vector<CompiledPart> compile() {
    std::vector<Members> groups;
    do {
      groups = formGroups();
    } while (std::ranges::count_if(groups, std::bind_front(&Partition::leavesBorderNodes, this)) > 0 ||
             std::ranges::count_if(groups, std::bind_front(&Partition::leavesRefusedNodes, this)) > 0);
    std::vector<CompiledPart> parts;
    for (const Members& members : groups) {
      const Part part = partOf(members);
      try {
        const auto& [model, found] = accepted_.at(members);
        parts.push_back({part, found ? *found : compiler_.compile(model), SpareModel::of(part, model)});
      } catch (const UserError& error) {
        leaveAll(members, error);
      }
    }
    return parts;
  }

 private:
  /// Positions of steps, in order.
  using Members = std::vector<size_t>;
  using Values = std::vector<Ort::ConstValueInfo>;

  struct Step {
    Ort::ConstNode node;
    Values reads;
    Values writes;
    bool isTaken = true;
    /// The most times that a path to it passes from a node that is taken to one that is left.
    size_t stage = 0;
  };

  static Values present(const Values& values) {
    return filtered(values, [](Ort::ConstValueInfo value) { return !nameOf(value).empty(); });
  }

  /// No path leaves the nodes of one stage and comes back to them.
  std::vector<Members> formGroups() {
    std::map<size_t, Members> byStage;
    for (size_t k = 0; k < steps_.size(); ++k) {
      Step& step = steps_[k];
      step.stage = 0;
      for (const Ort::ConstValueInfo value : step.reads) {
        if (!producers_.contains(value)) continue;
        const Step& producer = steps_[producers_.at(value)];
        step.stage = std::max(step.stage, producer.stage + (producer.isTaken && !step.isTaken ? 1 : 0));
      }
      if (step.isTaken) byStage[step.stage].push_back(k);
    }
    return mapped(byStage, [](const auto& entry) { return entry.second; });
  }

  Part partOf(const Members& members) const {
    const auto isMember = [&](size_t k) { return std::ranges::binary_search(members, k); };
    Part part;
    std::set<const OrtValueInfo*> seen;
    for (const Step& step : picked(steps_, members)) {
      part.nodes.push_back(step.node);
      for (const Ort::ConstValueInfo value : step.reads) {
        if (seen.insert(value).second) (value.IsConstantInitializer() ? part.constants : part.inputs).push_back(value);
      }
      for (const Ort::ConstValueInfo value : step.writes) {
        seen.insert(value);
        if (value.IsGraphOutput() || (readers_.contains(value) && !std::ranges::all_of(readers_.at(value), isMember)))
          part.outputs.push_back(value);
      }
    }
    return part;
  }

  bool leave(size_t position, const std::string& cause) {
    if (!std::exchange(steps_[position].isTaken, false)) return false;
    listener_(ORT_LOGGING_LEVEL_INFO, text("leaves node ", quote(nameOf(steps_[position].node)), ": ", cause));
    return true;
  }

  void leaveAll(const Members& members, const UserError& error) {
    for (const size_t k : members) steps_[k].isTaken = false;
    listener_(ORT_LOGGING_LEVEL_WARNING, text("leaves ", members.size(), " nodes: ", error.what()));
  }

  bool leavesBorderNodes(const Members& members) {
    const Part part = partOf(members);
    bool changed = false;
    for (const Ort::ConstValueInfo value : part.inputs) {
      if (canCross(value, true)) continue;
      for (const size_t k : readers_.at(value)) {
        if (std::ranges::binary_search(members, k))
          changed |= leave(k, text("its input ", quote(nameOf(value)), " is no tensor of a known type and rank"));
      }
    }
    for (const Ort::ConstValueInfo value : part.outputs) {
      if (!canCross(value, false))
        changed |=
            leave(producers_.at(value), text("its output ", quote(nameOf(value)), " is no tensor of a known type"));
    }
    return changed;
  }

  bool leavesRefusedNodes(const Members& members) try {
    if (accepted_.contains(members)) return false;
    const ModelSource model = modelOf(partOf(members), graph_);
    const std::optional<Bundle> cached = compiler_.find(model);
    bool changed = false;
    for (const NodeSupport& node :
         cached ? std::vector<NodeSupport>() : supportedNodes(model, compiler_.fullOptions())) {
      for (const size_t k : node.refusal.empty() ? Members() : members) {
        if (nameOf(steps_[k].node) == node.name) changed |= leave(k, node.refusal);
      }
    }
    if (!changed) accepted_.emplace(members, std::pair(model, cached));
    return changed;
  } catch (const UserError& error) {
    leaveAll(members, error);
    return true;
  }

  Ort::ConstGraph graph_;
  const cli::CachedCompiler& compiler_;
  const Listener& listener_;
  std::vector<Step> steps_;
  std::map<const OrtValueInfo*, size_t> producers_;
  std::map<const OrtValueInfo*, Members> readers_;
  /// The groups in which no node is refused, with their models, and their packages if the cache has them.
  std::map<Members, std::pair<ModelSource, std::optional<Bundle>>> accepted_;
};

}  // namespace

std::vector<CompiledPart> compileParts(Ort::ConstGraph graph, const cli::CachedCompiler& compiler,
                                       const Listener& listener) {
  return Partition(graph, compiler, listener).compile();
}

}  // namespace ingot::provider
