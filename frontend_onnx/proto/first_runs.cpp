#include "frontend_onnx/proto/first_runs.hpp"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/tensor_proto_util.h>

#include <map>

#include "compiler/support/error.hpp"
#include "frontend_onnx/proto/unsigned_products.hpp"

namespace ingot::frontend {
namespace {

using Renames = std::map<std::string, std::string>;

void rename(std::string& name, const Renames& renames) {
  if (const auto found = renames.find(name); found != renames.end()) name = found->second;
}

void renameIn(onnx::GraphProto& graph, const Renames& renames) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (std::string& name : *node.mutable_input()) rename(name, renames);
    for (std::string& name : *node.mutable_output()) rename(name, renames);
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) renameIn(*attribute.mutable_g(), renames);
    }
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name(), renames);
  for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& port : *ports) rename(*port.mutable_name(), renames);
  }
}

const onnx::AttributeProto& attributeOf(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::AttributeProto::name);
  return found != node.attribute().end() ? *found : onnx::AttributeProto::default_instance();
}

template <typename Element>
std::string addScalar(onnx::GraphProto& graph, const std::string& name, Element value) {
  *addNode(graph, "Constant", {}, name).add_attribute() = onnx::MakeAttribute("value", onnx::ToTensor(value));
  return name;
}

/// Defines the body's input number `k`.
void addArgument(onnx::GraphProto& graph, const onnx::NodeProto& node, int k, const std::string& name) {
  const auto zero = [&] { return addScalar(graph, name + "/position", int64_t{0}); };
  const int64_t scanned = k - (node.input_size() - attributeOf(node, "num_scan_inputs").i());
  if (node.op_type() == "Loop" && k < 2) {
    k == 0 ? addScalar(graph, name, int64_t{0}) : addScalar(graph, name, true);
  } else if (node.op_type() == "SequenceMap" && k == 0) {
    addNode(graph, "SequenceAt", {node.input(k), zero()}, name);
  } else if (scanned >= 0) {
    const auto& axes = attributeOf(node, "scan_input_axes").ints();
    *addNode(graph, "Gather", {node.input(k), zero()}, name).add_attribute() =
        onnx::MakeAttribute("axis", scanned < axes.size() ? axes[static_cast<int>(scanned)] : 0);
  } else {
    addNode(graph, "Identity", {node.input(k)}, name);
  }
}

}  // namespace

std::vector<std::string> addFirstRun(onnx::GraphProto& graph, const onnx::NodeProto& node, bool condition) {
  const char* const branch = condition ? "then_branch" : "else_branch";
  onnx::GraphProto body = attributeOf(node, node.op_type() == "If" ? branch : "body").g();
  Renames renames;
  const auto own = [&](const std::string& name) {
    if (!name.empty()) renames[name] = text(node.output(0), '/', name);
  };
  for (const onnx::ValueInfoProto& input : body.input()) own(input.name());
  for (const onnx::TensorProto& tensor : body.initializer()) own(tensor.name());
  for (const onnx::NodeProto& inner : body.node()) std::ranges::for_each(inner.output(), own);
  renameIn(body, renames);

  for (int k = 0; k < std::min(body.input_size(), node.input_size()); ++k)
    addArgument(graph, node, k, body.input(k).name());
  graph.mutable_initializer()->MergeFrom(body.initializer());
  graph.mutable_node()->MergeFrom(body.node());
  std::vector<std::string> results;
  for (const onnx::ValueInfoProto& output : body.output())
    graph.add_output()->set_name(results.emplace_back(output.name()));
  return results;
}

}  // namespace ingot::frontend
