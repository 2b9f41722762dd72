#include "compiler/schedule/lowering.hpp"

#include <map>
#include <utility>

#include "compiler/graph/queries.hpp"
#include "compiler/passes/work.hpp"
#include "compiler/schedule/operands.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Adds to `assign` each size of `declared` that is a symbol standing in for `actual`'s.
void bindSizes(step::Assign& assign, const Shape& declared, const Shape& actual) {
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    if (declared[axis] == actual[axis] || contains(assign.symbols, declared[axis])) continue;
    assign.symbols.push_back(declared[axis]);
    assign.values.push_back(actual[axis]);
  }
}

class Lowering {
 public:
  Lowering(const FusedGraph& general, const Generator& generate)
      : fused_(&general), graph_(*general.graph), generate_(generate) {}

  Schedule run(std::span<const FusedCopy> special) && {
    declareInputs();
    declareOutputs();
    schedule_.dimensions = graph_.dimensions;
    Steps steps = lowerCopy(*fused_, 1);
    // The general copy's checks on the inputs hold for all.
    const auto firstWork =
        std::ranges::find_if(steps, [](const Step& step) { return !std::holds_alternative<step::Check>(step.action); });
    schedule_.steps.assign(steps.begin(), firstWork);
    steps.erase(steps.begin(), firstWork);
    std::vector<Steps> lowered =
        mapped(special, [&](const FusedCopy& copy) { return lowerCopy(copy.fused, copy.condition); });
    for (size_t k = special.size(); k-- > 0;) steps = {{step::If{special[k].condition, std::move(lowered[k]), steps}}};
    schedule_.steps = concatenated(std::move(schedule_.steps), steps);
    return std::move(schedule_);
  }

 private:
  Steps lowerCopy(const FusedGraph& fused, const Expr& premise) {
    fused_ = &fused;
    premise_ = premise;
    tensors_ = ModelTensors(*fused.graph);
    const Block& body = fused.graph->body;
    buffers_.clear();
    allocated_.clear();
    for (size_t k = 0; k < body.parameters.size(); ++k) buffers_[body.parameters[k]] = schedule_.inputs[k].buffer;
    for (const Cache& cache : fused.caches) {
      for (const Value value : valuesIn(cache, *fused.graph)) buffers_[value] = schedule_.inputs[cache.input].buffer;
    }
    // Kernels write an output in place, unless it is an input, a constant, a block's result or an earlier output too.
    for (size_t k = 0; k < body.results.size(); ++k) {
      const Value result = body.results[k];
      if (!result.as<op::Constant>() && result.node->blocks().empty())
        buffers_.emplace(result, schedule_.outputs[k].buffer);
    }
    return nested([&] {
      lowerBlock(body);
      for (size_t k = 0; k < body.results.size(); ++k) {
        const BufferId port = schedule_.outputs[k].buffer;
        if (bufferOf(body.results[k]) != port || !allocated_.contains(port)) copy(body.results[k], port);
      }
    });
  }

  void declareInputs() {
    for (size_t k = 0; k < graph_.inputs.size(); ++k) {
      const Value parameter = graph_.body.parameters[k];
      const Input& input = graph_.inputs[k];
      schedule_.inputs.push_back(
          {input.name, fused_->storedType(parameter), input.shape, addBuffer({Region::Input, k})});
    }
    for (const Node* node : graph_.body.nodes) {
      if (node->as<op::Gather>()) noteIndexLimits(*node);
    }
  }

  void noteIndexLimits(const Node& gather) {
    const Axes& axes = gather.as<op::Gather>()->addressing.indirectAxes;
    for (size_t k = 0; k < axes.size(); ++k) {
      Value source = viewedValue(gather.inputs[k + 1]);
      while (source.as<op::Map>() && source.as<op::Map>()->function == ScalarOp::Cast) {
        source = viewedValue(source.input(0));
      }
      const size_t position = positionOf(graph_.body.parameters, source);
      const Expr size = gather.inputs[0].shape()[axes[k]];
      if (position == graph_.inputs.size() || !followsFromInputs(size)) continue;
      std::optional<Expr>& limit = schedule_.inputs[position].indexLimit;
      limit = min(limit.value_or(size), size);
    }
  }

  void declareOutputs() {
    for (size_t k = 0; k < graph_.outputNames.size(); ++k) {
      const Value result = graph_.body.results[k];
      const auto cache = std::ranges::find(fused_->caches, k, &Cache::output);
      const BufferId buffer =
          cache != fused_->caches.end() ? schedule_.inputs[cache->input].buffer : addBuffer({Region::Output, k});
      const bool sizedDuringCall =
          !std::ranges::all_of(result.shape(), [&](Expr size) { return followsFromInputs(size); });
      schedule_.outputs.push_back({graph_.outputNames[k],
                                   result.as<op::Constant>() ? result.dtype() : fused_->storedType(result),
                                   result.shape(), buffer, sizedDuringCall});
    }
  }

  bool followsFromInputs(Expr size) const { return followsFrom(size, graph_.inputs); }

  BufferId addBuffer(const Buffer& buffer) {
    schedule_.buffers.push_back(buffer);
    return schedule_.buffers.size() - 1;
  }

  Expr bytesOf(Value value) const {
    return product(value.shape()) *
           static_cast<int64_t>(byteSize(value.as<op::Constant>() ? value.dtype() : fused_->storedType(value)));
  }

  BufferId addTemporary(Value value) {
    const Expr bytes = bytesOf(value);
    return addBuffer(followsFromInputs(bytes) ? Buffer{.region = Region::Arena, .bytes = bytes}
                                              : Buffer{.region = Region::Dynamic});
  }

  BufferId bufferOf(const Packing& packing) {
    const auto [entry, isNew] = weights_.emplace(packing.identity(), 0);
    if (isNew) {
      entry->second = addBuffer({Region::Weight, schedule_.weights.size()});
      schedule_.weights.emplace_back(packing.weight()).identity = entry->first;
    }
    return entry->second;
  }

  BufferId bufferOf(Value value) {
    if (value.as<op::Constant>()) return bufferOf(Packing::transposed(value, counting(value.rank())));
    if (!buffers_.contains(value)) buffers_[value] = addTemporary(value);
    return buffers_[value];
  }

  void allocate(BufferId id, Expr bytes, bool keepContents = false) {
    const Buffer& buffer = schedule_.buffers[id];
    allocated_.insert(id);
    if (buffer.region == Region::Dynamic ||
        (buffer.region == Region::Output && schedule_.outputs[buffer.position].sizedDuringCall)) {
      steps_.push_back({step::Allocate{id, bytes, keepContents}});
    }
  }

  void copy(BufferId from, BufferId to, Expr bytes) {
    allocate(to, bytes);
    if (from != to) steps_.push_back({step::Copy{.from = from, .to = to, .bytes = bytes}});
  }

  void copy(Value from, BufferId to) { copy(bufferOf(from), to, bytesOf(from)); }

  Steps nested(const std::function<void()>& lower) {
    Steps outer = std::exchange(steps_, {});
    lower();
    return std::exchange(steps_, std::move(outer));
  }

  void lowerBlock(const Block& block) {
    for (const Stage& stage : fused_->stages.at(&block)) {
      if (const auto* group = std::get_if<size_t>(&stage)) {
        lowerGroup(fused_->groups[*group]);
        continue;
      }
      const Node& node = *std::get<const Node*>(stage);
      if (const auto* check = node.as<op::Check>()) steps_.push_back({step::Check{check->condition, check->message}});
      if (const auto* bind = node.as<op::BindSize>()) {
        steps_.push_back({step::Read{bufferOf(node.inputs[0]), bind->symbols}});
      }
      if (const auto* branch = node.as<op::If>()) lowerIf(node, *branch);
      if (const auto* loop = node.as<op::Loop>()) lowerLoop(node, *loop);
      if (const auto* call = node.as<op::Call>()) lowerCall(node, *call);
    }
  }

  std::string newId(const std::string& name) {
    const size_t earlier = launchNames_[name]++;
    return earlier == 0 ? name : text(name, '#', earlier + 1);
  }

  /// One launch stands for all its kernels, until those are supplied.
  void lowerCall(const Node& node, const op::Call& call) {
    const size_t taken = node.inputs.size() - call.updated.size();
    step::Launch launch{.id = newId(node.origins.empty() ? "call" : node.origins.front()),
                        .origins = node.origins,
                        .mainOrigin = node.origins.empty() ? "" : node.origins.front(),
                        .supply = Supply{call}};
    const auto take = [&](Value value, Operand::Role role) {
      launch.buffers.push_back(bufferOf(value));
      launch.operands.push_back({.role = role, .dtype = value.dtype(), .shape = value.shape()});
      launch.bytes = launch.bytes + bytesOf(value);
    };
    for (size_t k = 0; k < taken; ++k) take(node.inputs[k], Operand::Role::Input);
    for (size_t k = 0; k < node.types.size(); ++k) {
      take(node.result(k), Operand::Role::Output);
      const size_t update = positionOf(call.updated, k);
      launch.operands.back().isUpdated = update < call.updated.size();
      if (launch.operands.back().isUpdated) {
        copy(node.inputs[taken + update], launch.buffers.back());
      } else {
        allocate(launch.buffers.back(), bytesOf(node.result(k)));
      }
    }
    steps_.push_back({std::move(launch)});
  }

  static std::string mainOriginOf(const Group& group, const std::vector<std::string>& origins) {
    const bool hasAnchor = !group.anchors.empty() && !group.anchors.back().node->origins.empty();
    return hasAnchor ? group.anchors.back().node->origins.front() : origins.empty() ? "" : origins.front();
  }

  void lowerGroup(const Group& group) {
    for (const Store& store : group.stores) {
      const BufferId buffer = bufferOf(store.target);
      if (!allocated_.contains(buffer)) allocate(buffer, bytesOf(store.target));
    }
    const auto isEmpty = [](const Store& store) { return contains(store.source.shape(), Expr(0)); };
    if (std::ranges::all_of(group.stores, isEmpty)) return;
    const std::vector<std::string> origins = readsOf(group, *fused_).origins;
    const std::string id = newId(origins.empty() ? text(group.kind) : origins.front());
    const step::Launch subject{.id = id, .origins = origins, .premise = premise_};
    const Work work = workOf(group, *fused_);
    const std::vector<PlannedVariant> variants = generate_(group, *fused_, subject);
    const auto launchOf = [&](size_t variant) {
      const auto modules =
          mapped(variants[variant].modules, [&](const auto& each) { return withBuffers(each, group); });
      step::Launch launch = modules.front();
      launch.fallbacks = {modules.begin() + 1, modules.end()};
      launch.flops = launch.flops + work.flops;
      launch.bytes = work.bytes;
      launch.origins = origins;
      launch.mainOrigin = mainOriginOf(group, origins);
      launch.id = idOfVariant(id, variant);
      launch.premise = premise_;
      launch.variant = variant;
      launch.pickedWhen = variants[variant].pickedWhen;
      return launch;
    };
    step::Launch first = launchOf(0);
    first.laterVariants = mapped(counting(1, variants.size()), launchOf);
    steps_.push_back({std::move(first)});
  }

  step::Launch withBuffers(PlannedLaunch planned, const Group& group) {
    for (const Argument& argument : planned.arguments)
      planned.launch.buffers.push_back(std::visit([&](const auto& source) { return bufferOf(source); }, argument));
    planned.launch.operands = operandsOf(planned.arguments, group, *fused_, tensors_);
    return std::move(planned.launch);
  }

  void lowerIf(const Node& node, const op::If& branch) {
    const auto lowerBranch = [&](const Block& block) {
      return nested([&] {
        lowerBlock(block);
        step::Assign sizes;
        for (size_t k = 0; k < block.results.size(); ++k) {
          copy(block.results[k], bufferOf(node.result(k)));
          bindSizes(sizes, node.types[k].shape, block.results[k].shape());
        }
        if (!sizes.symbols.empty()) steps_.push_back({sizes});
      });
    };
    step::If choice{branch.condition, lowerBranch(branch.then), lowerBranch(branch.otherwise)};
    steps_.push_back({std::move(choice)});
  }

  void lowerLoop(const Node& node, const op::Loop& loop) {
    const Expr running = Expr::symbol("loop running", {0, 1}, node.id + 1);
    step::Assign first{{running, loop.turn}, {loop.enter, 0}};
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const Value parameter = loop.body.parameters[k];
      const BufferId carried = bufferOf(parameter);
      buffers_[node.result(k)] = carried;
      if (const Value next = loop.body.results[k]; fused_->inPlace.contains(next))
        buffers_[next] = bufferOf(next.input(0));
      copy(node.inputs[k], carried);
      bindSizes(first, parameter.shape(), node.inputs[k].shape());
    }
    for (size_t k = node.inputs.size(); k < node.types.size(); ++k) allocate(bufferOf(node.result(k)), 0);
    steps_.push_back({first});
    Steps body = nested([&] {
      lowerBlock(loop.body);
      finishTurn(node, loop, {{running, loop.turn}, {loop.repeat, loop.turn + 1}});
    });
    steps_.push_back({step::While{running, std::move(body)}});
  }

  void finishTurn(const Node& node, const op::Loop& loop, step::Assign next) {
    const Values& parameters = loop.body.parameters;
    const Values& results = loop.body.results;
    for (size_t k = parameters.size(); k < results.size(); ++k) {
      const Expr bytes = bytesOf(results[k]);
      const BufferId stack = bufferOf(node.result(k));
      allocate(stack, bytes * (loop.turn + 1), true);
      steps_.push_back({step::Copy{bufferOf(results[k]), stack, bytes * loop.turn, bytes}});
    }
    // A parameter that becomes another is set aside before any is overwritten.
    const std::vector<BufferId> sources = mapped(counting(parameters.size()), [&](size_t k) {
      if (results[k] == parameters[k] || !contains(parameters, results[k])) return bufferOf(results[k]);
      const BufferId aside = addTemporary(results[k]);
      copy(results[k], aside);
      return aside;
    });
    for (size_t k = 0; k < parameters.size(); ++k) {
      if (sources[k] != bufferOf(parameters[k])) copy(sources[k], bufferOf(parameters[k]), bytesOf(results[k]));
      bindSizes(next, parameters[k].shape(), results[k].shape());
    }
    steps_.push_back({std::move(next)});
  }

  /// The copy being lowered, and the general one's graph.
  const FusedGraph* fused_;
  const Graph& graph_;
  Expr premise_;
  ModelTensors tensors_;
  const Generator& generate_;
  Schedule schedule_;
  Steps steps_;
  std::unordered_map<Value, BufferId> buffers_;
  std::unordered_set<BufferId> allocated_;
  std::map<std::string, BufferId> weights_;
  std::map<std::string, size_t> launchNames_;
};

}  // namespace

std::string idOfVariant(const std::string& id, size_t variant) {
  return variant == 0 ? id : text(id, '@', variant + 1);
}

Schedule lowerToSchedule(const std::vector<FusedCopy>& copies, const Generator& generate) {
  return Lowering(copies[0].fused, generate).run(std::span(copies).subspan(1));
}

}  // namespace ingot
