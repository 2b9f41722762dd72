// EPContext nodes, in which ONNX Runtime saves a model with its parts compiled. One of Ingot's holds a bundle or names
// a file with one, and has the inputs and outputs of that package, in its order.
#pragma once

#include "tools/cache/bundle.hpp"
#include "tools/provider/ort.hpp"

namespace ingot::provider {

/// Of any provider.
bool isContextNode(Ort::ConstNode node);
bool isOwnContextNode(Ort::ConstNode node);

/// `model` is the file that has the node, or will have it.
Bundle readContextNode(Ort::ConstNode node, const std::filesystem::path& model);

struct ContextPorts {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

ContextPorts portsOf(Ort::ConstNode node);

/// Unless the node `embeds` the bundle, it goes into a file beside `model`.
Ort::Node makeContextNode(const std::string& name, const ContextPorts& ports, const Bundle& bundle, bool embeds,
                          const std::filesystem::path& model);

}  // namespace ingot::provider
