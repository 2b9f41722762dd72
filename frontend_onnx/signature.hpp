#pragma once

#include "frontend_onnx/importer.hpp"
#include "frontend_onnx/model.hpp"

namespace ingot::frontend {

/// The inputs that callers feed: those of the model, with the options applied, that are not constants.
struct Signature {
  std::vector<Input> inputs;
  std::vector<DType> types;
};

Signature signatureOf(const GraphDef& graph, const ImportOptions& options);

}  // namespace ingot::frontend
