// Walks graphs and function bodies, handing each node to its operator's lowering.
#pragma once

#include <unordered_map>

#include "frontend_onnx/call.hpp"
#include "frontend_onnx/importer.hpp"
#include "frontend_onnx/operators/quantized.hpp"

namespace ingot::frontend {

/// The deepest nesting of subgraphs and function calls.
inline constexpr size_t kMaxNesting = 32;

using Resumption = std::function<Data(const Call&)>;

/// Thrown where a rank depends on a condition of which nothing is known. See outcomes.hpp.
struct OpenRank {
  Expr condition;
  /// What to report if the model cannot be compiled for both outcomes.
  UserError refusal;
  /// The outcome to require in that case, if one is far likelier.
  std::optional<bool> usual;
  /// Whether a limit has been passed, so that no enclosing graph need try.
  bool isFinal = false;
  /// Finishes the node for an outcome, if lowering it from its start would lead to another condition.
  Resumption resume;
};

/// One attempt to build a model's graph.
struct Import {
  const Model& model;
  Builder& builder;
  const SuppliedOperators& supplied;
  std::unordered_map<Value, std::string> inputNames;
  /// See SuppliedRegion::Site.
  std::map<std::string, Expr> dimensions;
  /// The inputs that are state, each with the name of the output that becomes it.
  std::unordered_map<Value, std::string> states;
  /// The turns of the loops around the node being lowered.
  Exprs turns;
  /// What each result of DequantizeLinear was made from.
  std::unordered_map<Value, Quantized> dequantized;
  /// Whether a region is being lowered as the model has it, for a trial or a comparison.
  bool ignoresRegions = false;
  /// See ImportOptions.
  bool fullAccuracy = false;
  bool avoidsDoubles = false;
  /// How often the rest of a graph has been lowered for both outcomes of a condition, and how often both still stand.
  int forksTried = 0;
  int forks = 0;
  bool takesUsualOutcomes = false;

  /// Throws `open` unless its condition is known here.
  bool outcomeOf(const OpenRank& open) const;
  /// Refuses a value that had to be known when compiling, and names the flags that would make it so.
  [[noreturn]] void refuseNotConstant(Value value, std::string_view role) const;
  /// The flags that would make a value known, if any would.
  std::string flagsThatFix(Value value) const;
};

/// The names of one graph or function body.
class Scope {
 public:
  explicit Scope(Import& import) : import_(&import), opsets_(&import.model.opsets) {}

  Import& import() const { return *import_; }
  /// Names the node being lowered, apart from every other node and every other call of its function.
  const std::string& path() const { return path_; }

  /// Whether few nodes of the model follow that one.
  bool isNearEnd() const;

  /// Inputs without an argument are their initializer, or else left out.
  Results lower(const GraphDef& graph, const Data& arguments);
  /// Lowers what it can, and gives each node's refusal, if it has one. It passes over a node that lacks an input.
  Names refusalsIn(const GraphDef& graph, const Data& arguments);
  /// Lowers a graph that may read this one's names.
  Results lowerNested(const GraphDef& graph, const Data& arguments, bool allowsOpenRanks = false) const;
  Datum find(const std::string& name) const;

 private:
  Scope inner() const;
  void enter(const GraphDef& graph, const Data& arguments);
  void define(const std::string& name, const Datum& datum);
  Attributes attributesOf(const NodeDef& node) const;
  Results lowerFrom(const GraphDef& graph, size_t first, const Resumption& resume = {});
  void lower(const NodeDef& node, const Resumption& resume = {});
  Data lower(const Call& call) const;
  Data expand(const FunctionDef& function, const Call& call) const;

  Import* import_;
  const Opsets* opsets_;
  const Scope* outer_ = nullptr;
  /// Inside a function: the attributes that it was called with.
  const Attributes* callerAttributes_ = nullptr;
  size_t depth_ = 0;
  /// Whether the graph's results may have ranks that differ between calls.
  bool allowsOpenRanks_ = true;
  size_t nodesLeft_ = 0;
  std::string outerPath_;
  std::string path_;
  /// The labels of the subgraphs that it lies in. Without a value, as in a function, plans cannot name its tensors.
  std::optional<Names> graphs_ = Names();
  std::unordered_map<std::string, Datum> names_;
};

/// The version of a node's domain.
int64_t opsetOf(const NodeDef& node, const Opsets& opsets);

}  // namespace ingot::frontend
