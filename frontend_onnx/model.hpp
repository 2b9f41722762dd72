// An ONNX model as plain structures, so that only the files in proto/ need protobuf's headers.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/interface.hpp"
#include "frontend_onnx/model_source.hpp"

namespace onnx {
class AttributeProto;
}

namespace ingot {
struct SuppliedRegion;
}

namespace ingot::frontend {

using Integers = std::vector<int64_t>;
using Reals = std::vector<float>;
using Names = std::vector<std::string>;
/// Checks and decodes a tensor when it is called, so that a model's operators can be listed whatever its weights are.
using StoredTensor = std::function<Tensor()>;

struct GraphDef;

struct Attribute {
  /// Inside a function: stands for an attribute of the calling node.
  struct Reference {
    std::string name;
  };

  std::variant<std::monostate, int64_t, float, std::string, Integers, Reals, Names, StoredTensor,
               std::shared_ptr<const GraphDef>, Reference>
      value;
  std::shared_ptr<const onnx::AttributeProto> source;
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct NodeDef {
  /// Its first output's, if it has none of its own.
  std::string name;
  /// Empty for the standard one.
  std::string domain;
  std::string type;
  std::string overload;
  /// An empty name leaves out an optional one.
  Names inputs;
  Names outputs;
  Attributes attributes;
  /// For a node that stands for a region. The nodes that it has taken in are its only subgraph.
  const SuppliedRegion* region = nullptr;

  std::string qualifiedType() const { return domain.empty() ? type : domain + '.' + type; }
  std::vector<const GraphDef*> subgraphs() const;
  /// Its inputs, and what its subgraphs capture.
  Names reads() const;
};

/// A size, or a name. An empty name is a size that nothing else shares.
using Dimension = std::variant<int64_t, std::string>;

struct ValueDef {
  std::string name;
  /// As ONNX numbers it; 0 for anything but a tensor.
  int64_t elementType = 0;
  std::optional<std::vector<Dimension>> shape;
};

struct GraphDef {
  std::vector<ValueDef> inputs;
  std::vector<ValueDef> outputs;
  std::map<std::string, StoredTensor> initializers;
  /// The elements of those that hold strings. Their tensors count from 0.
  std::map<std::string, Names> strings;
  /// Those that an output needs, each after the ones that it reads.
  std::vector<NodeDef> nodes;
  /// The names that it reads from enclosing graphs.
  Names captures;
  /// For a node's subgraph: `node/attribute`.
  std::string label;
};

/// The version in use of each domain.
using Opsets = std::map<std::string, int64_t>;

struct FunctionDef {
  GraphDef body;
  Opsets opsets;
  /// All those that it declares, with a default or without.
  Names attributeNames;
  Attributes defaults;
};

struct Model {
  GraphDef graph;
  Opsets opsets;
  /// By qualified name and overload.
  std::map<std::pair<std::string, std::string>, FunctionDef> functions;
  ModelMetadata metadata;

  const FunctionDef* functionCalledBy(const NodeDef& node) const;
};

Model readModel(const ModelSource& file);

/// Gives a graph that was just read the `nodes` and `captures` described above. Refuses a cycle.
void orderNodes(GraphDef& graph);

/// Refuses the element types that Ingot lacks, by name.
DType elementTypeOf(int64_t number);

}  // namespace ingot::frontend
