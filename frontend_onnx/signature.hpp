#pragma once

#include "frontend_onnx/importer.hpp"
#include "frontend_onnx/model.hpp"

namespace ingot::frontend {

/// The inputs that callers feed: those of the model, with the options applied, that are not constants.
struct Signature {
  std::vector<Input> inputs;
  std::vector<DType> types;
  /// The input and the axis that first has each free dimension, by its name in the model and by any in the options.
  std::map<std::string, std::pair<size_t, size_t>> dimensions;
  /// See Interface.
  std::map<std::string, Tensor> defaults;
  Names fixedInputs;
};

Signature signatureOf(const GraphDef& graph, const ImportOptions& options);

/// The output that an input will be fed from, if it is state.
std::optional<std::string> successorOf(const std::string& input, const GraphDef& graph, const ImportOptions& options);

}  // namespace ingot::frontend
