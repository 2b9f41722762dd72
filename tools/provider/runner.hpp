#pragma once

#include <list>

#include "tools/cache/bundle.hpp"
#include "tools/provider/context_nodes.hpp"
#include "tools/provider/thread_count.hpp"

namespace ingot::provider {

/// A call's inputs have shapes that the package was not compiled for. No output has been made.
struct ShapesRefused : UserError {
  using UserError::UserError;
};

/// Runs a package on the values of a node. Any number of calls may be in it at once.
class Runner {
 public:
  /// `ports` are the graph's names for the package's, if they may differ from its own. `node` has the node's.
  Runner(Bundle bundle, const ContextPorts& node, std::optional<ContextPorts> ports, ThreadCount& threads);

  const Bundle& bundle() const { return bundle_; }
  const ContextPorts& ports() const { return ports_; }
  void compute(const Ort::KernelContext& context);

 private:
  /// What one call at a time uses.
  struct Lane {
    std::unique_ptr<ingot_session, void (*)(ingot_session*)> session{nullptr, ingot_session_release};
    const OrtKernelContext* context = nullptr;
    std::vector<ingot_tensor> inputs;
    std::vector<ingot_tensor> outputs;
  };

  void open(Lane& lane, int threads) const;
  void run(Lane& lane, const Ort::KernelContext& context) const;
  void deliver(const ingot_tensor& result, size_t output, const Ort::KernelContext& context) const;

  Bundle bundle_;
  std::unique_ptr<ingot_model, void (*)(ingot_model*)> model_{nullptr, ingot_model_release};
  ThreadCount& threads_;
  ContextPorts ports_;
  /// For each port of the package, its position among the node's.
  std::vector<size_t> inputPositions_;
  std::vector<size_t> outputPositions_;
  std::mutex mutex_;
  std::list<Lane> idle_;
};

}  // namespace ingot::provider
