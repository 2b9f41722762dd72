// ONNX Runtime, as the reference for results and the peer for speed. Its library is opened when it is first needed.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/graph/tensor.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

class OnnxRuntimeSession {
 public:
  struct Options {
    /// A path, or a name for the dynamic loader to search for.
    std::string library = "libonnxruntime.so.1";
    /// Its optimisations get some graphs wrong, so they are for timing only.
    bool optimise = false;
    int threads = 1;
    /// Sizes that its optimiser may rely on.
    std::map<std::string, int64_t> pinnedDimensions;
  };

  OnnxRuntimeSession(const std::filesystem::path& model, const Options& options);
  ~OnnxRuntimeSession();

  std::string version() const;
  std::vector<Tensor> run(const NamedTensors& inputs, const std::vector<std::string>& outputNames);

  /// The two halves of `run` that timing needs apart.
  void bind(const NamedTensors& inputs, const std::vector<std::string>& outputNames);
  void repeat();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
