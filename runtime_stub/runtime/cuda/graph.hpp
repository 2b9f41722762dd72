#pragma once

#include <vector>

#include "driver.hpp"

namespace ingot::runtime_v1::cuda {

/// What a graph's node holds of a launch. Buffers and sizes are behind `arguments`, so they change without it.
struct KernelCall {
  Function function = nullptr;
  uint32_t grid = 0;
  uint32_t threads = 0;
  uint32_t sharedBytes = 0;
  Pointer arguments = 0;
  std::vector<TensorMap> maps;
  /// Grows when a map changes.
  uint64_t mapsRevision = 0;
};

/// A chain of launches that the driver replays as one.
class Graph {
 public:
  enum class Order : uint8_t {
    Serial,
    /// Each kernel starts while the one before it runs. None may be empty: CUDA does not say that such an edge still
    /// orders the kernels on either side of a disabled node.
    Overlapped,
    /// Serial, with an event between each two.
    Timed,
  };

  /// `calls` must outlive it. All members need `context` to be current.
  Graph(ContextHandle context, const std::vector<const KernelCall*>& calls, Order order);

  /// Brings the nodes up to date with their calls first.
  void launch(Stream stream);
  /// Of a timed graph that has finished.
  int64_t nanosecondsOf(size_t position) const;

 private:
  struct KernelNode {
    const KernelCall* call;
    Node handle;
    /// As the executable graph has them.
    uint32_t grid;
    uint64_t mapsRevision;
    bool isEnabled;
  };

  KernelNodeParameters parametersOf(const KernelCall& call);
  Node addEvent(ContextHandle context, Node previous);

  std::vector<Owned<Event>> events_;
  Owned<GraphHandle> graph_;
  Owned<Executable> executable_;
  std::vector<KernelNode> nodes_;
  std::vector<void*> arguments_;
};

}  // namespace ingot::runtime_v1::cuda
