#pragma once

#include "tools/cli/cached_compile.hpp"
#include "tools/provider/runner.hpp"
#include "tools/provider/spare_model.hpp"

namespace ingot::provider {

/// What ONNX Runtime calls in the place of a part's nodes.
class FusedNode : public OrtNodeComputeInfo {
 public:
  struct Source {
    Bundle bundle;
    /// See Runner.
    std::optional<ContextPorts> ports;
    std::shared_ptr<SpareModel> spare;
  };

  FusedNode(Source source, Ort::ConstNode node, const cli::CachedCompiler& compiler, ThreadCount& threads);

  const Runner& runner() const { return runner_; }

 private:
  void compute(const Ort::KernelContext& context);
  Runner* looserRunnerFor(const Ort::KernelContext& context);

  const cli::CachedCompiler& compiler_;
  ThreadCount& threads_;
  ContextPorts names_;
  Runner runner_;
  std::shared_ptr<SpareModel> spare_;
  std::mutex mutex_;
  /// By their further flags. Null where the compile failed.
  std::map<std::vector<std::string>, std::unique_ptr<Runner>> looser_;
};

}  // namespace ingot::provider
