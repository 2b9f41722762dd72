#include "frontend_onnx/proto/unsigned_products.hpp"

#include <onnx/defs/attr_proto_util.h>

#include <map>
#include <set>
#include <utility>

#include "compiler/support/text.hpp"

namespace ingot::frontend {
namespace {

using Type = onnx::TensorProto;

/// Positions among a product's inputs.
struct Roles {
  /// Each factor's codes and zero point. The last is a right one.
  std::vector<std::pair<int, int>> factors;
  int zeroOfResult = INT32_MAX;
};

const std::map<std::string, Roles> kProducts = {{"ConvInteger", {{{0, 2}, {1, 3}}}},
                                                {"DynamicQuantizeLSTM", {{{1, 9}, {2, 11}}}},
                                                {"DynamicQuantizeMatMul", {{{1, 3}}}},
                                                {"MatMulInteger", {{{0, 2}, {1, 3}}}},
                                                {"MatMulIntegerToFloat", {{{0, 4}, {1, 5}}}},
                                                {"QAttention", {{{0, 6}, {1, 7}}}},
                                                {"QGemm", {{{0, 2}, {3, 5}}, 8}},
                                                {"QLinearConv", {{{0, 2}, {3, 5}}, 7}},
                                                {"QLinearMatMul", {{{0, 2}, {3, 5}}, 7}}};

class Shifter {
 public:
  bool run(onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) {
      if (tensor.data_type() == Type::INT8) signed_.insert(tensor.name());
    }
    bool found = false;
    for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) found |= run(*attribute.mutable_g());
        if (attribute.t().data_type() == Type::INT8 && node.op_type() == "Constant") signed_.insert(node.output(0));
      }
      const auto roles = kProducts.find(node.op_type());
      const bool isShifted = roles != kProducts.end() && isSigned(node, roles->second.factors.back());
      isShifted ? addShifted(graph, node, roles->second) : graph.add_node()->Swap(&node);
      found |= isShifted;
    }
    return found;
  }

 private:
  bool isSigned(const onnx::NodeProto& node, int k) const {
    return k < node.input_size() && signed_.contains(node.input(k));
  }
  bool isSigned(const onnx::NodeProto& node, std::pair<int, int> factor) const {
    return isSigned(node, factor.first) || isSigned(node, factor.second);
  }

  /// To uint8 or back, from codes that are 0 if they have no name.
  static std::string shifted(onnx::GraphProto& graph, const std::string& codes, Type::DataType to,
                             const std::string& name) {
    const auto cast = [&](const std::string& from, int64_t type, const std::string& result) {
      *addNode(graph, "Cast", {from}, result).add_attribute() = onnx::MakeAttribute("to", type);
    };
    onnx::TensorProto shift;
    shift.set_data_type(Type::INT32);
    shift.add_int32_data(to == Type::UINT8 ? 128 : -128);
    *addNode(graph, "Constant", {}, name + "/shift").add_attribute() = onnx::MakeAttribute("value", shift);
    if (!codes.empty()) {
      cast(codes, Type::INT32, name + "/wide");
      addNode(graph, "Add", {name + "/wide", name + "/shift"}, name + "/sum");
    }
    cast(name + (codes.empty() ? "/shift" : "/sum"), to, name);
    return name;
  }

  void addShifted(onnx::GraphProto& graph, onnx::NodeProto node, const Roles& roles) {
    const auto shiftInput = [&](int k) {
      while (node.input_size() <= k) node.add_input("");
      node.set_input(k, shifted(graph, node.input(k), Type::UINT8, text("/unsigned/", count_++)));
    };
    for (const std::pair<int, int>& factor : roles.factors) {
      if (!isSigned(node, factor)) continue;
      shiftInput(factor.first);
      shiftInput(factor.second);
    }
    if (!isSigned(node, roles.zeroOfResult)) return graph.add_node()->Swap(&node);
    shiftInput(roles.zeroOfResult);
    const std::string result = std::exchange(*node.mutable_output(0), node.output(0) + "/unsigned");
    *graph.add_node() = node;
    shifted(graph, node.output(0), Type::INT8, result);
  }

  std::set<std::string> signed_;
  size_t count_ = 0;
};

}  // namespace

bool makeProductsUnsigned(onnx::GraphProto& graph) { return Shifter().run(graph); }

onnx::NodeProto& addNode(onnx::GraphProto& graph, const char* type, const std::vector<std::string>& inputs,
                         const std::string& output) {
  onnx::NodeProto& node = *graph.add_node();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

}  // namespace ingot::frontend
