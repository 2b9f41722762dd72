#include <limits>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/proto/decoder.hpp"
#include "frontend_onnx/proto/skimming.hpp"

namespace ingot::frontend {
namespace {

std::string domainOf(const std::string& spelling) { return spelling == "ai.onnx" ? "" : spelling; }

template <typename Proto>
Opsets opsetsOf(const Proto& proto) {
  Opsets opsets;
  for (const onnx::OperatorSetIdProto& opset : proto.opset_import()) opsets[domainOf(opset.domain())] = opset.version();
  return opsets;
}

Dimension dimensionOf(const onnx::TensorShapeProto::Dimension& proto) {
  if (proto.has_dim_value() && proto.dim_value() >= 0) return proto.dim_value();
  // Some exporters spell "unknown" as a name, without meaning that all such sizes are equal.
  const std::string& name = proto.dim_param();
  return name == "?" || name == "-1" || name == "None" ? "" : name;
}

ValueDef valueOf(const onnx::ValueInfoProto& proto) {
  const onnx::TypeProto::Tensor& type = proto.type().tensor_type();
  ValueDef value{.name = proto.name(), .elementType = type.elem_type()};
  if (type.has_shape()) value.shape = mapped(type.shape().dim(), dimensionOf);
  return value;
}

void listOperators(const GraphDef& graph, std::map<std::string, std::string>& operators) {
  for (const NodeDef& node : graph.nodes) {
    operators.emplace(node.name, node.type);
    for (const GraphDef* subgraph : node.subgraphs()) listOperators(*subgraph, operators);
  }
}

ModelMetadata metadataOf(onnx::ModelProto& proto, const GraphDef& decoded) {
  const onnx::GraphProto& graph = proto.graph();
  ModelMetadata metadata{proto.producer_name(), graph.name(),       proto.domain(),
                         proto.doc_string(),    graph.doc_string(), proto.model_version()};
  for (const auto& property : proto.metadata_props()) metadata.properties[property.key()] = property.value();
  const auto asDeclared = [](const onnx::TensorShapeProto::Dimension& size) {
    return size.has_dim_value() ? dimensionOf(size) : size.dim_param();
  };
  for (const auto* ports : {&graph.output(), &graph.input()}) {
    for (const onnx::ValueInfoProto& port : *ports) {
      const onnx::TypeProto::Tensor& type = port.type().tensor_type();
      if (type.has_shape()) metadata.shapes[port.name()] = mapped(type.shape().dim(), asDeclared);
    }
  }
  forEachTensor(proto, [&](const onnx::TensorProto& tensor) {
    for (const auto& field : tensor.external_data()) {
      if (field.key() == "location") addUnique(metadata.dataFiles, field.value());
    }
  });
  // Before version 4, every initializer had to be listed as an input.
  for (const ValueDef& input : decoded.inputs) {
    if (proto.ir_version() >= 4 && decoded.initializers.contains(input.name))
      metadata.overridable[input.name] = input.elementType;
  }
  listOperators(decoded, metadata.operators);
  return metadata;
}

bool holdsStrings(const onnx::TensorProto& proto) { return proto.data_type() == onnx::TensorProto::STRING; }
Names stringsOf(const onnx::TensorProto& proto) { return {proto.string_data().begin(), proto.string_data().end()}; }

StoredTensor positionsIn(const onnx::TensorProto& proto) {
  return [shape = Integers(proto.dims().begin(), proto.dims().end()), count = proto.string_data_size()] {
    if (checkedByteSize(DType::I64, shape) != count * sizeof(int64_t))
      throw UserError(text("a tensor of shape [", join(shape), "] has ", count, " strings"));
    Tensor positions(DType::I64, shape);
    std::ranges::copy(counting(count), elementsOf<int64_t>(positions).begin());
    return positions;
  };
}

}  // namespace

Attribute Decoder::attribute(const onnx::AttributeProto& proto, const std::string& owner) {
  const auto value = [&]() -> decltype(Attribute::value) {
    if (!proto.ref_attr_name().empty()) return Attribute::Reference{proto.ref_attr_name()};
    switch (proto.type()) {
      case onnx::AttributeProto::INT: return proto.i();
      case onnx::AttributeProto::FLOAT: return proto.f();
      case onnx::AttributeProto::STRING: return proto.s();
      case onnx::AttributeProto::INTS: return Integers(proto.ints().begin(), proto.ints().end());
      case onnx::AttributeProto::FLOATS: return Reals(proto.floats().begin(), proto.floats().end());
      case onnx::AttributeProto::STRINGS: return Names(proto.strings().begin(), proto.strings().end());
      case onnx::AttributeProto::TENSOR:
        if (holdsStrings(proto.t()) && proto.t().dims_size() == 1) return stringsOf(proto.t());
        return stored(proto.t());
      case onnx::AttributeProto::SPARSE_TENSOR: return stored(proto.sparse_tensor());
      case onnx::AttributeProto::GRAPH: {
        GraphDef nested = graph(proto.g());
        nested.label = owner + '/' + proto.name();
        return std::make_shared<const GraphDef>(std::move(nested));
      }
      default: return {};
    }
  };
  return {value(), {message_, &proto}};
}

NodeDef Decoder::node(const onnx::NodeProto& proto) {
  NodeDef node{.name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
               .domain = domainOf(proto.domain()),
               .type = proto.op_type(),
               .overload = proto.overload(),
               .inputs = {proto.input().begin(), proto.input().end()},
               .outputs = {proto.output().begin(), proto.output().end()}};
  for (const onnx::AttributeProto& each : proto.attribute()) {
    if (node.attributes.emplace(each.name(), attribute(each, node.name)).second) continue;
    throw UserError(text("node ", quote(node.name), ": its attribute ", quote(each.name()), " is given twice"));
  }
  return node;
}

GraphDef Decoder::graph(const onnx::GraphProto& proto) {
  GraphDef graph{.inputs = mapped(proto.input(), valueOf),
                 .outputs = mapped(proto.output(), valueOf),
                 .nodes = mapped(proto.node(), [&](const onnx::NodeProto& each) { return node(each); })};
  for (const onnx::TensorProto& each : proto.initializer()) {
    graph.initializers[each.name()] = holdsStrings(each) ? positionsIn(each) : stored(each);
    if (holdsStrings(each)) graph.strings[each.name()] = stringsOf(each);
  }
  for (const auto& each : proto.sparse_initializer()) graph.initializers[each.values().name()] = stored(each);
  orderNodes(graph);
  return graph;
}

FunctionDef Decoder::function(const onnx::FunctionProto& proto) {
  const auto untyped = [](const std::string& name) { return ValueDef{.name = name}; };
  FunctionDef function{.body = {.inputs = mapped(proto.input(), untyped),
                                .outputs = mapped(proto.output(), untyped),
                                .nodes = mapped(proto.node(), [&](const onnx::NodeProto& each) { return node(each); })},
                       .opsets = opsetsOf(proto),
                       .attributeNames = {proto.attribute().begin(), proto.attribute().end()}};
  for (const onnx::AttributeProto& each : proto.attribute_proto()) {
    function.defaults[each.name()] = attribute(each, proto.name());
    function.attributeNames.push_back(each.name());
  }
  orderNodes(function.body);
  return function;
}

MappedFile mapMessage(const ModelSource& file, std::string_view what) {
  MappedFile contents = MappedFile::of(file);
  refusePlaceholder(contents);
  if (contents.size > static_cast<size_t>(std::numeric_limits<int>::max())) {
    throw UserError(text("the file is over 2 GB, which ", what, " cannot be"), "save the weights as external data");
  }
  return contents;
}

void parseMessage(std::string_view bytes, google::protobuf::MessageLite& message, std::string_view what) {
  if (!message.ParseFromString(bytes)) {
    throw UserError(text("the file is cut off, or is not ", what), "download or export it again");
  }
}

Model readModel(const ModelSource& file) {
  const auto proto = std::make_shared<onnx::ModelProto>();
  const MappedFile contents = mapMessage(file, "an ONNX model");
  parseMessage(skimModel(contents.text()), *proto, "an ONNX model");
  // A file that is cut between two fields still parses.
  if (!proto->has_graph() || proto->opset_import().empty()) {
    throw UserError(text("the file is cut off, or is not an ONNX model: it has no ",
                         proto->has_graph() ? "list of opsets" : "graph"),
                    "download or export it again");
  }
  const auto decoder = std::make_shared<Decoder>(proto, file.path, contents);
  Model model{.graph = decoder->graph(proto->graph()), .opsets = opsetsOf(*proto)};
  model.metadata = metadataOf(*proto, model.graph);
  for (const onnx::FunctionProto& function : proto->functions()) {
    const NodeDef caller{.domain = domainOf(function.domain()), .type = function.name()};
    model.functions[{caller.qualifiedType(), function.overload()}] = decoder->function(function);
  }
  return model;
}

}  // namespace ingot::frontend
