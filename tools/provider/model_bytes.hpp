#pragma once

#include "frontend_onnx/model_source.hpp"
#include "tools/provider/ort.hpp"

namespace ingot::provider {

/// Nodes of a graph that can run as one, and the values that cross their border.
struct Part {
  std::vector<Ort::ConstNode> nodes;
  std::vector<Ort::ConstValueInfo> inputs;
  std::vector<Ort::ConstValueInfo> constants;
  std::vector<Ort::ConstValueInfo> outputs;
};

/// What the importer will call it.
std::string nameOf(Ort::ConstNode node);

/// The part as an ONNX model. The same part gives the same bytes.
ModelSource modelOf(const Part& part, Ort::ConstGraph graph);

}  // namespace ingot::provider
