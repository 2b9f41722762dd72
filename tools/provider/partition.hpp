#pragma once

#include "tools/cli/cached_compile.hpp"
#include "tools/provider/spare_model.hpp"

namespace ingot::provider {

struct CompiledPart {
  Part part;
  Bundle bundle;
  std::shared_ptr<SpareModel> spare;
};

/// Hears why nodes are left to ONNX Runtime.
using Listener = std::function<void(OrtLoggingLevel, const std::string&)>;

/// The largest parts of a graph that Ingot can run. They are compiled here, because nodes that a provider has claimed
/// cannot be given back.
std::vector<CompiledPart> compileParts(Ort::ConstGraph graph, const cli::CachedCompiler& compiler,
                                       const Listener& listener);

}  // namespace ingot::provider
