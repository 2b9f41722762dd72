#include "tools/provider/model_bytes.hpp"

#include <onnx/onnx_pb.h>

#include <map>
#include <set>

namespace ingot::provider {
namespace {

void writeTensor(Ort::ConstValue value, onnx::TensorProto& tensor) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  tensor.set_data_type(type.GetElementType());
  for (const int64_t size : type.GetShape()) tensor.add_dims(size);
  if (type.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
    return tensor.set_raw_data(std::string_view(value.GetTensorData<char>(), value.GetTensorSizeInBytes()));
  for (size_t k = 0; k < type.GetElementCount(); ++k) tensor.add_string_data(value.GetStringTensorElement(k));
}

template <typename Element>
Element single(Ort::ConstOpAttr attribute) {
  Element value{};
  Ort::ThrowOnError(attribute.GetValue(value));
  return value;
}

template <typename Element, typename Field>
void copyList(Ort::ConstOpAttr attribute, Field& field) {
  std::vector<Element> values;
  Ort::ThrowOnError(attribute.GetValueArray(values));
  field.Assign(values.begin(), values.end());
}

class ModelWriter {
 public:
  explicit ModelWriter(Ort::ConstGraph graph) : hasFolder_(!graph.GetModelPath().empty()) {
    for (const Ort::ConstValueInfo input : graph.GetInputs()) {
      const auto type = tensorTypeOf(input);
      for (const char* name : type ? type->GetSymbolicDimensions() : std::vector<const char*>())
        dimensions_.insert(name);
    }
  }

  void write(const Part& part, onnx::GraphProto& graph) const {
    for (const Ort::ConstValueInfo input : part.inputs) declare(input, *graph.add_input());
    for (const Ort::ConstValueInfo constant : part.constants) write(constant, *graph.add_initializer());
    for (const Ort::ConstNode node : part.nodes) write(node, *graph.add_node());
    for (const Ort::ConstValueInfo output : part.outputs) graph.add_output()->set_name(output.GetName());
  }

 private:
  /// Exporters name the sizes of inner values freely, so only the names that the model's inputs have are believed.
  void declare(Ort::ConstValueInfo value, onnx::ValueInfoProto& port) const {
    port.set_name(value.GetName());
    const auto type = tensorTypeOf(value);
    if (!type) return;
    onnx::TypeProto::Tensor& tensor = *port.mutable_type()->mutable_tensor_type();
    tensor.set_elem_type(type->GetElementType());
    if (!hasRank(*type)) return;
    onnx::TensorShapeProto& shape = *tensor.mutable_shape();
    const std::vector<const char*> names = type->GetSymbolicDimensions();
    for (const int64_t size : type->GetShape()) {
      const char* const name = names[shape.dim_size()];
      size >= 0 ? shape.add_dim()->set_dim_value(size)
                : shape.add_dim()->set_dim_param(dimensions_.contains(name) ? name : "");
    }
  }

  /// What lies in a file stays there, since a message holds at most 2 GB.
  void write(Ort::ConstValueInfo constant, onnx::TensorProto& tensor) const {
    tensor.set_name(constant.GetName());
    Ort::ExternalInitializerInfo place(nullptr);
    Ort::ThrowOnError(constant.GetExternalInitializerInfo(place));
    if (!place || !hasFolder_) {
      Ort::ConstValue value(nullptr);
      Ort::ThrowOnError(constant.GetInitializer(value));
      return writeTensor(value, tensor);
    }
    const Ort::ConstTensorTypeAndShapeInfo type = tensorTypeOf(constant).value();
    tensor.set_data_type(type.GetElementType());
    for (const int64_t size : type.GetShape()) tensor.add_dims(size);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] :
         {std::pair("location", place.GetFilePath()), {"offset", text(place.GetFileOffset())}}) {
      onnx::StringStringEntryProto& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
  }

  void write(Ort::ConstNode node, onnx::NodeProto& proto) const {
    proto.set_name(nameOf(node));
    proto.set_domain(node.GetDomain());
    proto.set_op_type(node.GetOperatorType());
    for (const Ort::ConstValueInfo input : node.GetInputs()) proto.add_input(nameOf(input));
    for (const Ort::ConstValueInfo output : node.GetOutputs()) proto.add_output(nameOf(output));
    std::map<std::string, onnx::AttributeProto> attributes;
    for (const Ort::ConstOpAttr attribute : node.GetAttributes()) write(attribute, attributes[attribute.GetName()]);
    for (const auto& [name, graph] : node.GetSubgraphs()) {
      Part body{graph.GetNodes(), graph.GetInputs(), graph.GetInitializers(), graph.GetOutputs()};
      std::erase_if(body.constants, [](Ort::ConstValueInfo value) { return value.IsFromOuterScope(); });
      std::ranges::sort(body.constants, {}, [](Ort::ConstValueInfo value) { return value.GetName(); });
      attributes[name].set_type(onnx::AttributeProto::GRAPH);
      write(body, *attributes[name].mutable_g());
    }
    for (auto& [name, attribute] : attributes) (*proto.add_attribute() = std::move(attribute)).set_name(name);
  }

  /// One of another kind is left without a type, for the importer to refuse.
  static void write(Ort::ConstOpAttr attribute, onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    if (!Ort::Status(Ort::GetApi().OpAttr_GetType(attribute, &type)).IsOK()) return;
    switch (type) {
      case ORT_OP_ATTR_INT: proto.set_i(single<int64_t>(attribute)); return proto.set_type(Proto::INT);
      case ORT_OP_ATTR_FLOAT: proto.set_f(single<float>(attribute)); return proto.set_type(Proto::FLOAT);
      case ORT_OP_ATTR_STRING: proto.set_s(single<std::string>(attribute)); return proto.set_type(Proto::STRING);
      case ORT_OP_ATTR_INTS: copyList<int64_t>(attribute, *proto.mutable_ints()); return proto.set_type(Proto::INTS);
      case ORT_OP_ATTR_FLOATS:
        copyList<float>(attribute, *proto.mutable_floats());
        return proto.set_type(Proto::FLOATS);
      case ORT_OP_ATTR_STRINGS:
        copyList<std::string>(attribute, *proto.mutable_strings());
        return proto.set_type(Proto::STRINGS);
      case ORT_OP_ATTR_TENSOR: {
        Ort::Value value(nullptr);
        Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(value));
        writeTensor(value.GetConst(), *proto.mutable_t());
        return proto.set_type(Proto::TENSOR);
      }
      default: return;
    }
  }

  bool hasFolder_;
  std::set<std::string> dimensions_;
};

}  // namespace

std::string nameOf(Ort::ConstNode node) {
  const std::string name = node.GetName();
  return name.empty() ? text(node.GetOperatorType(), ' ', node.GetId()) : name;
}

ModelSource modelOf(const Part& part, Ort::ConstGraph graph) {
  onnx::ModelProto model;
  model.set_ir_version(graph.GetOnnxIRVersion());
  std::vector<Ort::OperatorSet> opsets = graph.GetOperatorSets();
  std::ranges::sort(opsets, {}, &Ort::OperatorSet::domain);
  for (const auto& [domain, version] : opsets) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  ModelWriter(graph).write(part, *model.mutable_graph());
  if (model.ByteSizeLong() > INT32_MAX)
    throw UserError("over 2 GB of its weights are in memory", "load the model from a file with external data");
  return ModelSource::ofBytes(model.SerializeAsString(), graph.GetModelPath());
}

}  // namespace ingot::provider
