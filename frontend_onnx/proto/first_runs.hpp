#pragma once

#include <onnx/onnx_pb.h>

namespace ingot::frontend {

/// Copies a subgraph of an If, a Loop, a Scan or a SequenceMap into `graph`, with the arguments of its first run.
/// Its results become outputs of `graph`, and their names are returned. `condition` picks the branch of an If.
std::vector<std::string> addFirstRun(onnx::GraphProto& graph, const onnx::NodeProto& node, bool condition);

}  // namespace ingot::frontend
