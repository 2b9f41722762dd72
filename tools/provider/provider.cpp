#include "tools/provider/provider.hpp"

#include <onnxruntime_session_options_config_keys.h>

#include <charconv>

#include "compiler/support/sequences.hpp"
#include "tools/cli/command_line.hpp"
#include "tools/provider/partition.hpp"

namespace ingot::provider {
namespace {

int threadsIn(Ort::ConstSessionOptions options) {
  const std::string digits = options.GetConfigEntryOrDefault("ep.ingot.threads", "0");
  int count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || *end != 0 || count < 0 || count > INGOT_MAX_THREADS)
    throw UserError(text("the option threads must be from 0 to ", INGOT_MAX_THREADS, ", not ", quote(digits)));
  return count;
}

/// Release 1.23 tells of no parent while a graph is offered, but its metadata has the main graph's name.
bool isSubgraph(Ort::ConstGraph graph) {
  if (minorRelease > 23) return graph.GetParentNode() != nullptr;
  const auto readsOuterValue = [](Ort::ConstNode node) {
    return std::ranges::any_of(node.GetInputs(),
                               [](Ort::ConstValueInfo value) { return value && value.IsFromOuterScope(); });
  };
  const Ort::AllocatorWithDefaultOptions allocator;
  return graph.GetName() != graph.GetModelMetadata().GetGraphNameAllocated(allocator).get() ||
         std::ranges::any_of(graph.GetNodes(), readsOuterValue);
}

}  // namespace

Provider::Provider(Ort::ConstSessionOptions options, const OrtLogger* logger)
    : OrtEp{.ort_version_supported = kApiVersion},
      logger_(logger),
      compiler_(cli::wordsOf(options.GetConfigEntryOrDefault("ep.ingot.flags", ""))),
      threads_(threadsIn(options)),
      writesContexts_(options.GetConfigEntryOrDefault(kOrtSessionOptionEpContextEnable, "0") == "1"),
      embedsContexts_(options.GetConfigEntryOrDefault(kOrtSessionOptionEpContextEmbedMode, "0") == "1"),
      contextModel_(options.GetConfigEntryOrDefault(kOrtSessionOptionEpContextFilePath, "")) {
  compiler_.options().note = [this](const std::string& note) { log(ORT_LOGGING_LEVEL_WARNING, note); };
  GetName = [](const OrtEp*) noexcept { return kName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return statusOf([&] { static_cast<Provider*>(self)->claimNodes(Ort::ConstGraph(graph), claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, size_t count, OrtNodeComputeInfo** results,
               OrtNode** contexts) noexcept {
    return statusOf([&] { static_cast<Provider*>(self)->fuseAll({graphs, count}, nodes, results, contexts); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, size_t count) noexcept {
    for (OrtNodeComputeInfo* node : std::span(nodes, count)) delete static_cast<FusedNode*>(node);
  };
}

void Provider::log(OrtLoggingLevel level, const std::string& message) const {
  if (level < logger_.GetLoggingSeverityLevel()) return;
  const Ort::Status ignored = logger_.LogMessage(level, __FILE__, __LINE__, kName, message.c_str());
}

void Provider::claimNodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims) {
  // Subgraphs are offered first. They are compiled with their node, which could not be read if they had fused ones.
  if (isSubgraph(graph)) return;
  const auto claim = [&](const std::vector<Ort::ConstNode>& nodes, bool holdsConstants) {
    const std::vector<const OrtNode*> pointers(nodes.begin(), nodes.end());
    const OrtNodeFusionOptions options{.ort_version_supported = kApiVersion,
                                       .drop_constant_initializers = holdsConstants};
    Ort::ThrowOnError(
        Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(claims, pointers.data(), pointers.size(), &options));
  };
  // In a model that was saved compiled, what is left was left on purpose.
  const std::vector<Ort::ConstNode> saved = filtered(graph.GetNodes(), isOwnContextNode);
  for (const Ort::ConstNode node : saved) claim({node}, false);
  if (!saved.empty()) return;
  sources_.clear();
  for (const auto& [part, bundle, spare] : compileParts(graph, compiler_, std::bind_front(&Provider::log, this))) {
    claim(part.nodes, true);
    for (const Ort::ConstValueInfo output : part.outputs)
      sources_.emplace(nameOf(output), FusedNode::Source{bundle, {}, spare});
  }
}

std::unique_ptr<FusedNode> Provider::fuse(Ort::ConstGraph graph, Ort::ConstNode node) {
  const Ort::ConstNode first = graph.GetNodes().at(0);
  const std::filesystem::path model = graph.GetModelPath();
  return std::make_unique<FusedNode>(
      isOwnContextNode(first)
          ? FusedNode::Source{readContextNode(first, model.empty() ? contextModel_ : model), portsOf(first)}
          : sources_.at(nameOf(node.GetOutputs().at(0))),
      node, compiler_, threads_);
}

void Provider::fuseAll(std::span<const OrtGraph*> graphs, const OrtNode** nodes, OrtNodeComputeInfo** results,
                       OrtNode** contexts) {
  std::vector<std::unique_ptr<FusedNode>> fused;
  std::vector<Ort::Node> saved;
  for (size_t k = 0; k < graphs.size(); ++k) {
    const Ort::ConstGraph graph(graphs[k]);
    const Ort::ConstNode node(nodes[k]);
    const Runner& part = fused.emplace_back(fuse(graph, node))->runner();
    if (!writesContexts_) continue;
    std::filesystem::path model = contextModel_.empty() ? graph.GetModelPath() : contextModel_.native();
    if (contextModel_.empty() && !model.empty()) model.replace_filename(model.stem().string() + "_ctx.onnx");
    saved.push_back(makeContextNode(node.GetName(), part.ports(), part.bundle(), embedsContexts_, model));
  }
  for (size_t k = 0; k < fused.size(); ++k) results[k] = fused[k].release();
  for (size_t k = 0; k < saved.size(); ++k) contexts[k] = saved[k].release();
}

}  // namespace ingot::provider
