#pragma once

#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/ir.hpp"
#include "compiler/support/error.hpp"
#include "frontend_onnx/model_source.hpp"

namespace ingot {

class Builder;

namespace frontend {
class Call;
struct Data;
}  // namespace frontend

/// Operators that the user supplies, in the place of the importer's own if it has any.
struct SuppliedOperators {
  using Attributes = std::map<std::string, std::variant<std::string, std::vector<int64_t>, std::vector<float>>>;

  /// With their domains, unless that is the standard one.
  std::vector<std::string> names;
  std::function<Values(const std::string& name, Builder&, const Values& inputs, size_t outputs, const Attributes&)>
      lower;
  /// If there is one, it is offered each other node first, and tells whether it has filled in the results.
  std::function<bool(const frontend::Call&, frontend::Data& results)> substitute;
};

/// A part of the model, between tensors that the user names, that something else computes.
struct SuppliedRegion {
  /// The region as the importer meets it.
  struct Site {
    Builder& builder;
    Values reads;
    std::vector<TensorType> writes;
    /// The names of its nodes.
    std::vector<std::string> nodes;
    /// The size of each of the model's named dimensions.
    const std::map<std::string, Expr>& dimensions;
    /// Lowers its nodes after all, in the builder's current block.
    std::function<Values()> generate;
    /// The same, and also in the place of the regions within it.
    std::function<Values()> generateAll;
  };

  /// Names it in messages.
  std::string place;
  /// As `node/attribute`, where several subgraphs have tensors of these names.
  std::string graph;
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  /// Gives the tensors that it writes.
  std::function<Values(const Site&)> lower;
};

struct ImportOptions {
  /// Bounds on named dimensions. Equal ends pin one.
  std::map<std::string, Interval> dimensions;
  /// Replacements for the declared shapes of inputs: a size or a name for each axis.
  std::map<std::string, std::vector<std::variant<int64_t, std::string>>> shapes;
  /// Inputs that become constants.
  std::map<std::string, Tensor> constants;
  /// Whether an input will be fed from this output of the call before. Empty if there is no state.
  std::function<bool(const std::string& input, const std::string& output)> isState;
  SuppliedOperators supplied;
  /// Where they overlap, the later ones are what the earlier ones generate.
  std::vector<SuppliedRegion> regions;
  /// Whether the output `kLogits` keeps only its last position.
  bool lastLogits = false;
  /// Whether to keep float32 where the model allows less.
  bool fullAccuracy = false;
  /// Inputs that have an initializer, and stay inputs that a call may leave out.
  std::vector<std::string> optionalInputs;
  /// Whether float64 is only for the tensors that the model gives that type, as on a device that may lack it.
  bool avoidsDoubles = false;
};

inline constexpr std::string_view kLogits = "logits";
/// The input by which a merged decoder is told that its caches have rows.
inline constexpr std::string_view kUseCacheBranch = "use_cache_branch";

/// A refusal that would go away if these inputs were constants.
struct NeedsConstants : UserError {
  NeedsConstants(const UserError& refusal, std::vector<std::string> inputs)
      : UserError(refusal), inputs(std::move(inputs)) {}

  std::vector<std::string> inputs;
};

Graph importModel(const ModelSource& file, const ImportOptions& options = {});

/// An operator that the model uses and Ingot lacks.
struct UnsupportedOperator {
  /// With its domain, unless that is the standard one.
  std::string name;
  size_t count = 0;
};

/// What can be said of a model without importing it.
struct ModelSurvey {
  /// Those that a caller feeds, in order.
  std::vector<std::string> inputs;
  /// The most used first.
  std::vector<UnsupportedOperator> unsupported;
  bool drawsRandomNumbers = false;
};

ModelSurvey surveyModel(const ModelSource& file, const SuppliedOperators& supplied = {});

/// A node of the main graph.
struct NodeSupport {
  std::string name;
  /// With its domain, unless that is the standard one.
  std::string type;
  /// Empty if it is supported.
  std::string refusal;
};

/// Goes on past a refused node. Those that depend on one have inputs of unknown types, and are judged by operator
/// alone.
std::vector<NodeSupport> judgeNodes(const ModelSource& file, const ImportOptions& options = {});

}  // namespace ingot
