#pragma once

#include <onnx/onnx_pb.h>

namespace ingot::frontend {

/// Without VNNI, ONNX Runtime's products by signed bytes saturate at 16 bits. This has them take unsigned bytes, with
/// zero points that are 128 higher, which means the same and is exact. Returns whether there was such a product.
bool makeProductsUnsigned(onnx::GraphProto& graph);

onnx::NodeProto& addNode(onnx::GraphProto& graph, const char* type, const std::vector<std::string>& inputs,
                         const std::string& output);

}  // namespace ingot::frontend
