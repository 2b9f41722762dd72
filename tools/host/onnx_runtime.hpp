// ONNX Runtime, as the reference for results and the peer for speed. Its library is opened when it is first needed.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/interface.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

class OnnxRuntimeSession {
 public:
  struct Options {
    /// A path, or a name for the dynamic loader to search for. Empty for whichever can be found.
    std::string library;
    /// Its optimisations get some graphs wrong, so they are for timing only.
    bool optimise = false;
    int threads = 1;
    /// Sizes that its optimiser may rely on.
    std::map<std::string, int64_t> pinnedDimensions;
    /// By output: how a package numbers its strings, or orders its maps' keys.
    std::map<std::string, Labels> labels;
  };

  OnnxRuntimeSession(const std::filesystem::path& model, const Options& options);
  ~OnnxRuntimeSession();

  std::string version() const;
  std::vector<Tensor> run(const NamedTensors& inputs, const std::vector<std::string>& outputNames);
  /// Gives nothing for a sequence, or a tensor of a type that Ingot has no tensors of.
  std::vector<std::optional<Tensor>> runForNumbers(const NamedTensors& inputs,
                                                   const std::vector<std::string>& outputNames);

  /// The two halves of `run` that timing needs apart.
  void bind(const NamedTensors& inputs, const std::vector<std::string>& outputNames);
  void repeat();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
