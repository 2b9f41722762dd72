// Keeps a model's weights in its mapped file. Protobuf would copy them while parsing.
#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <string>
#include <string_view>

namespace ingot::frontend {

/// A serialized model with the raw data of each initializer replaced by a note of where it lies.
/// What is malformed stays as it is, for the parser to refuse.
std::string skimModel(std::string_view file);

struct FileSpan {
  size_t offset = 0;
  size_t size = 0;
};

/// Reads that note.
std::optional<FileSpan> spanInFile(const onnx::TensorProto& tensor);

}  // namespace ingot::frontend
