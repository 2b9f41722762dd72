#pragma once

#include <map>

#include "tools/cli/cached_compile.hpp"
#include "tools/provider/fused_node.hpp"

namespace ingot::provider {

/// Ingot's part in one session of ONNX Runtime.
class Provider : public OrtEp {
 public:
  Provider(Ort::ConstSessionOptions options, const OrtLogger* logger);

 private:
  void claimNodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  std::unique_ptr<FusedNode> fuse(Ort::ConstGraph graph, Ort::ConstNode node);
  void fuseAll(std::span<const OrtGraph*> graphs, const OrtNode** nodes, OrtNodeComputeInfo** results,
               OrtNode** contexts);
  void log(OrtLoggingLevel level, const std::string& message) const;

  Ort::Logger logger_;
  cli::CachedCompiler compiler_;
  ThreadCount threads_;
  bool writesContexts_;
  bool embedsContexts_;
  std::filesystem::path contextModel_;
  /// Of the parts that it has claimed, by each of their outputs.
  std::map<std::string, FusedNode::Source> sources_;
};

}  // namespace ingot::provider
