#include "graph.hpp"

#include <algorithm>

namespace ingot::runtime_v1::cuda {

Graph::Graph(ContextHandle context, const std::vector<const KernelCall*>& calls, Order order)
    : graph_(make(context, driver().graphDestroy, driver().graphCreate, 0U)) {
  Node previous = order == Order::Timed ? addEvent(context, nullptr) : nullptr;
  for (const KernelCall* call : calls) {
    const KernelNodeParameters parameters = parametersOf(*call);
    const bool waits = previous != nullptr && order != Order::Overlapped;
    Node node = nullptr;
    driver().graphAddKernelNode(&node, graph_.get(), waits ? &previous : nullptr, waits ? 1 : 0, &parameters);
    if (previous != nullptr && !waits)
      driver().graphAddDependencies(graph_.get(), &previous, &node, &kProgrammaticEdge, 1);
    nodes_.push_back({call, node, parameters.grid[0], call->mapsRevision, true});
    previous = order == Order::Timed ? addEvent(context, node) : node;
  }
  executable_ = make(context, driver().graphExecDestroy, driver().graphInstantiate, graph_.get(), uint64_t{0});
}

/// Valid until the next call. The driver copies the arguments.
KernelNodeParameters Graph::parametersOf(const KernelCall& call) {
  arguments_.assign(1, const_cast<Pointer*>(&call.arguments));
  for (const TensorMap& map : call.maps) arguments_.push_back(const_cast<TensorMap*>(&map));
  return {call.function,
          {std::max(call.grid, 1U), 1, 1},
          {call.threads, 1, 1},
          call.sharedBytes,
          arguments_.data(),
          nullptr,
          nullptr,
          nullptr};
}

Node Graph::addEvent(ContextHandle context, Node previous) {
  events_.push_back(make(context, driver().eventDestroy, driver().eventCreate, 0U));
  const bool waits = previous != nullptr;
  Node node = nullptr;
  driver().graphAddEventRecordNode(&node, graph_.get(), waits ? &previous : nullptr, waits ? 1 : 0,
                                   events_.back().get());
  return node;
}

void Graph::launch(Stream stream) {
  for (KernelNode& node : nodes_) {
    const KernelCall& call = *node.call;
    const bool hasWork = call.grid > 0;
    if (hasWork != node.isEnabled) {
      driver().graphNodeSetEnabled(executable_.get(), node.handle, hasWork ? 1 : 0);
      node.isEnabled = hasWork;
    }
    if (hasWork && (call.grid != node.grid || call.mapsRevision != node.mapsRevision)) {
      const KernelNodeParameters parameters = parametersOf(call);
      driver().graphExecKernelNodeSetParams(executable_.get(), node.handle, &parameters);
      node.grid = call.grid;
      node.mapsRevision = call.mapsRevision;
    }
  }
  driver().graphLaunch(executable_.get(), stream);
}

int64_t Graph::nanosecondsOf(size_t position) const {
  float milliseconds = 0;
  driver().eventElapsedTime(&milliseconds, events_[position].get(), events_[position + 1].get());
  return static_cast<int64_t>(milliseconds * 1e6);
}

}  // namespace ingot::runtime_v1::cuda
