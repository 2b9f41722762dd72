#include "frontend_onnx/excerpts.hpp"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/inliner/inliner.h>

#include <fstream>
#include <ranges>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/proto/decoder.hpp"
#include "frontend_onnx/proto/first_runs.hpp"
#include "frontend_onnx/proto/skimming.hpp"
#include "frontend_onnx/proto/unsigned_products.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

using frontend::addNode;

void addField(onnx::TensorProto& tensor, const std::string& key, const std::string& value) {
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

bool givesCodes(const std::string& type) {
  return type == "QuantizeLinear" || type == "DynamicQuantizeLinear" || type == "QGemm" || type.starts_with("QLinear");
}

bool draws(const frontend::NodeDef& node) {
  const auto drawsIn = [](const frontend::GraphDef* graph) { return std::ranges::any_of(graph->nodes, draws); };
  return node.type.starts_with("Random") || node.type == "Bernoulli" || node.type == "Multinomial" ||
         std::ranges::any_of(node.subgraphs(), drawsIn);
}

/// For a node that rounds to codes, even if only within: the float input that scales what it rounds.
std::optional<int> scalingInputOf(const onnx::NodeProto& node) {
  const std::string& type = node.op_type();
  if (type.starts_with("DynamicQuantize") || type == "QuantizeLinear" || type == "QLinearConcat") return 0;
  if (type == "QLinearWhere") return 2;
  return givesCodes(type) ? std::optional(1) : std::nullopt;
}

void declare(onnx::ValueInfoProto& port, const Tensor& value) {
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(value.type()));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const int64_t size : value.shape()) shape.add_dim()->set_dim_value(size);
}

Tensor asList(const Tensor& tensor) {
  return {tensor.type(), {tensor.count()}, {std::make_shared<Tensor>(tensor), tensor.data()}};
}

/// Returns whether it found a quantizer.
bool jitterQuantizers(onnx::GraphProto& graph, float spread) {
  std::set<std::string> weights;
  for (const onnx::TensorProto& tensor : graph.initializer()) weights.insert(tensor.name());
  bool found = false;
  for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) found |= jitterQuantizers(*attribute.mutable_g(), spread);
    }
    const int k = scalingInputOf(node).value_or(node.input_size());
    if (k < node.input_size() && (node.op_type() != "QuantizeLinear" || !weights.contains(node.input(k)))) {
      found = true;
      const std::string name = node.output(0) + "/jitter";
      onnx::NodeProto& factors = addNode(graph, "RandomUniformLike", {node.input(k)}, name + "/factors");
      for (const auto& [key, value] :
           {std::pair("low", 1 - spread), {"high", 1 + spread}, {"seed", graph.node_size()}}) {
        *factors.add_attribute() = onnx::MakeAttribute(key, value);
      }
      addNode(graph, "Mul", {node.input(k), factors.output(0)}, name);
      node.set_input(k, name);
    }
    *graph.add_node() = std::move(node);
  }
  return found;
}

/// Returns whether it found one.
bool dropAccuracyLevels(onnx::GraphProto& graph) {
  bool found = false;
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) found |= dropAccuracyLevels(*attribute.mutable_g());
      if (node.op_type() != "MatMulNBits" || attribute.name() != "accuracy_level" || attribute.i() == 0) continue;
      attribute.set_i(0);
      found = true;
    }
  }
  return found;
}

}  // namespace

struct ModelExcerpts::Source {
  Source(const fs::path& file, const Names& keptFunctions)
      : contents(frontend::mapMessage(file, "an ONNX model")), path(file) {
    frontend::parseMessage(frontend::skimModel(contents.text()), *proto, "an ONNX model");
    onnx::inliner::FunctionIdVector inlined;
    for (const onnx::FunctionProto& function : proto->functions()) {
      const frontend::NodeDef caller{.domain = function.domain(), .type = function.name()};
      if (!contains(keptFunctions, caller.qualifiedType())) inlined.emplace_back(caller.domain, caller.type);
    }
    if (!inlined.empty())
      onnx::inliner::InlineSelectedLocalFunctions(*proto, *onnx::inliner::FunctionIdSet::Create(std::move(inlined)));
    decode();
  }

  void decode() {
    graph = std::make_shared<frontend::Decoder>(proto, path, contents)->graph(proto->graph());
    for (const onnx::NodeProto& node : proto->graph().node()) {
      for (const std::string& name : node.output()) producers[name] = &node;
    }
  }

  bool isConstant(const std::string& name) const {
    const auto producer = producers.find(name);
    return producer != producers.end() ? producer->second->op_type() == "Constant" : graph.initializers.contains(name);
  }

  /// A model of these steps and the constants that they read, still without inputs.
  onnx::ModelProto excerpt(std::span<const Step> steps, const Names& outputs,
                           std::set<std::string> constants = {}) const {
    onnx::ModelProto model = *proto;
    onnx::GraphProto& body = *model.mutable_graph();
    body.Clear();
    body.set_name("excerpt");
    // Before version 4, an initializer had to be an input too.
    model.set_ir_version(std::max<int64_t>(model.ir_version(), 4));
    const auto addConstant = [&](const std::string& name) {
      if (constants.insert(name).second && producers.contains(name)) *body.add_node() = *producers.at(name);
    };
    std::ranges::for_each(filtered(outputs, std::bind_front(&Source::isConstant, this)), addConstant);
    for (const Step& step : steps) {
      std::ranges::for_each(constantsRead.at(step.writes[0]), addConstant);
      *body.add_node() = *producers.at(step.writes[0]);
    }
    for (const onnx::TensorProto& tensor : proto->graph().initializer()) {
      if (constants.contains(tensor.name())) *body.add_initializer() = tensor;
    }
    for (const onnx::SparseTensorProto& tensor : proto->graph().sparse_initializer()) {
      if (constants.contains(tensor.values().name())) *body.add_sparse_initializer() = tensor;
    }
    for (const std::string& name : outputs) body.add_output()->set_name(name);
    return model;
  }

  /// Its tensors still point into the source's files.
  void write(onnx::ModelProto model, const fs::path& file) const {
    constexpr size_t kMostInlineBytes = size_t{1} << 16;
    const std::string location = file.filename().string() + ".data";
    frontend::Decoder decoder(proto, path, contents);
    std::ofstream weights;
    const auto store = [&](onnx::TensorProto& tensor) {
      if (tensor.data_location() != onnx::TensorProto::EXTERNAL && !frontend::spanInFile(tensor)) return;
      const std::string bytes = frontend::storedBytes(decoder.tensor(tensor));
      tensor.mutable_unknown_fields()->Clear();
      tensor.clear_external_data();
      tensor.clear_data_location();
      if (bytes.size() <= kMostInlineBytes) return tensor.set_raw_data(bytes);
      if (!weights.is_open()) weights.open(file.parent_path() / location, std::ios::binary);
      tensor.set_data_location(onnx::TensorProto::EXTERNAL);
      addField(tensor, "location", location);
      addField(tensor, "offset", text(weights.tellp()));
      addField(tensor, "length", text(bytes.size()));
      weights << bytes;
    };
    frontend::forEachTensor(model, store);
    std::ofstream out(file, std::ios::binary);
    if (!model.SerializeToOstream(&out) || !out.flush() || !weights.flush()) {
      throw UserError("cannot write " + file.string());
    }
  }

  frontend::MappedFile contents;
  fs::path path;
  std::shared_ptr<onnx::ModelProto> proto = std::make_shared<onnx::ModelProto>();
  frontend::GraphDef graph;
  std::map<std::string, const onnx::NodeProto*> producers;
  /// For each step, by its first result.
  std::map<std::string, Names> constantsRead;
};

ModelExcerpts::ModelExcerpts(const fs::path& file, const Names& keptFunctions)
    : source_(std::make_unique<Source>(file, keptFunctions)) {
  addSteps();
}

/// Those that it lacks.
void ModelExcerpts::addSteps() {
  for (const frontend::NodeDef& node : source_->graph.nodes) {
    Step step{node.name,
              node.qualifiedType(),
              {},
              filtered(node.outputs, std::not_fn(&std::string::empty)),
              givesCodes(node.type),
              draws(node),
              !node.subgraphs().empty(),
              node.type == "If" ? node.inputs.at(0) : ""};
    if (source_->isConstant(step.writes[0]) || source_->constantsRead.contains(step.writes[0])) continue;
    Names& constants = source_->constantsRead[step.writes[0]];
    for (const std::string& name : node.reads()) {
      if (!name.empty()) addUnique(source_->isConstant(name) ? constants : step.reads, name);
    }
    steps_.push_back(std::move(step));
  }
}

ModelExcerpts::~ModelExcerpts() = default;

ModelExcerpts::Names ModelExcerpts::addFirstRun(size_t step, bool condition) {
  const onnx::NodeProto& node = *source_->producers.at(steps_[step].writes[0]);
  Names results = frontend::addFirstRun(*source_->proto->mutable_graph(), node, condition);
  source_->decode();
  addSteps();
  return results;
}

ModelExcerpts::Call ModelExcerpts::writeStretch(const Names& values, const Values& inputs, const Values& cuts,
                                                Engine engine, const fs::path& file) const {
  std::set<std::string> computed(values.begin(), values.end());
  std::set<std::string> read;
  std::vector<Step> steps;
  for (const Step& step : steps_ | std::views::reverse) {
    if (std::ranges::none_of(step.writes, [&](const auto& name) { return computed.contains(name); })) continue;
    steps.push_back(step);
    for (const std::string& name : step.reads) {
      read.insert(name);
      if (engine == Engine::Ingot || !cuts.contains(name)) computed.insert(name);
    }
  }
  std::ranges::reverse(steps);
  const auto ownName = [&](const std::string& name) { return cuts.contains(name) ? name + "/own" : name; };
  Call call{inputs, mapped(values, ownName)};
  const Names given = mapped(inputs, [](const auto& entry) { return entry.first; });
  onnx::ModelProto model = source_->excerpt(steps, call.outputs, {given.begin(), given.end()});
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const onnx::ValueInfoProto& input : source_->proto->graph().input()) {
    if (inputs.contains(input.name())) *graph.add_input() = input;
  }
  for (const auto& [name, value] : cuts) {
    if (!read.contains(name)) continue;
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(engine == Engine::Ingot ? name + "/fed" : name);
    declare(input, call.feed[input.name()] = engine == Engine::Ingot ? asList(value) : value);
  }
  for (onnx::NodeProto& node : std::exchange(*graph.mutable_node(), {})) {
    const Names results(node.output().begin(), node.output().end());
    for (std::string& name : *node.mutable_output()) name = ownName(name);
    *graph.add_node() = std::move(node);
    for (const std::string& name : results) {
      if (!call.feed.contains(name + "/fed")) continue;
      addNode(graph, "Shape", {ownName(name)}, name + "/shape");
      addNode(graph, "Reshape", {name + "/fed", name + "/shape"}, name);
    }
  }
  const auto isStandard = [](const onnx::OperatorSetIdProto& opset) {
    return opset.domain().empty() || opset.domain() == "ai.onnx";
  };
  constexpr int64_t kOpsetOfReshape = 14;
  if (std::ranges::none_of(model.opset_import(), isStandard)) model.add_opset_import()->set_version(kOpsetOfReshape);
  if (engine == Engine::Reference) frontend::makeProductsUnsigned(graph);
  source_->write(std::move(model), file);
  return call;
}

bool ModelExcerpts::writeJittered(float spread, const fs::path& file) const {
  onnx::ModelProto model = *source_->proto;
  if (!jitterQuantizers(*model.mutable_graph(), spread)) return false;
  source_->write(std::move(model), file);
  return true;
}

bool ModelExcerpts::writeWithExactProducts(const fs::path& file) const {
  onnx::ModelProto model = *source_->proto;
  if (!frontend::makeProductsUnsigned(*model.mutable_graph())) return false;
  source_->write(std::move(model), file);
  return true;
}

bool ModelExcerpts::writeAtFullAccuracy(const fs::path& file) const {
  onnx::ModelProto model = *source_->proto;
  if (!dropAccuracyLevels(*model.mutable_graph())) return false;
  source_->write(std::move(model), file);
  return true;
}

void ModelExcerpts::writeStep(size_t step, const Values& values, const fs::path& file) const {
  onnx::ModelProto model = source_->excerpt({&steps_[step], 1}, steps_[step].writes);
  onnx::GraphProto& graph = *model.mutable_graph();
  for (const std::string& name : steps_[step].reads) graph.add_input()->set_name(name);
  for (auto* ports : {graph.mutable_input(), graph.mutable_output()}) {
    for (onnx::ValueInfoProto& port : *ports) declare(port, values.at(port.name()));
  }
  source_->write(std::move(model), file);
}

}  // namespace ingot
