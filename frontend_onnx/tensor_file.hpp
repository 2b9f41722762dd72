// Tensors saved as ONNX TensorProto messages, the .pb files of ONNX's test cases.
#pragma once

#include <filesystem>
#include <string>

#include "compiler/graph/tensor.hpp"

namespace ingot {

Tensor readTensorProto(const std::filesystem::path& file);
/// The contents of a .pb file.
std::string encodeTensorProto(const Tensor& tensor, const std::string& name);

}  // namespace ingot
