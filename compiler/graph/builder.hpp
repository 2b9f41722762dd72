#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Builds a graph. Folds constants and sizes, composes views and shares equal nodes as it goes.
/// Operands that do not fit an operation throw a UserError; what depends on symbols becomes a check.
class Builder {
 public:
  Builder();

  /// The model's nodes that new nodes are credited to, and how checks name the place.
  void setOrigin(std::vector<std::string> origins, std::string place = {});
  const std::vector<std::string>& origins() const { return origins_; }

  Value input(Input declared, TensorType type);
  void name(NamedTensor tensor) { graph_.tensors.push_back(std::move(tensor)); }
  /// Ends the graph, dropping the nodes that no output needs.
  Graph finish(std::vector<std::string> outputNames, Values outputs);

  /// Any node with one result. The functions below work out the type and check their operands first.
  Value add(Operation operation, Values inputs, TensorType type);
  /// A node that binds symbols or holds blocks, exactly as given.
  Values addWithEffects(Operation operation, Values inputs, std::vector<TensorType> types);
  /// A nested block whose results `body` builds from its parameters. If that throws, nothing of the block remains.
  Block block(const std::vector<TensorType>& parameters, const std::function<Values(const Values&)>& body);
  /// Makes the nodes of a block without parameters the next ones of the current block.
  void absorb(const Block& block);

  // Sizes and conditions.

  /// A symbol for a size that is learned during the call.
  Expr newSymbol(const std::string& name, Interval bounds);
  /// The serial number of the latest.
  size_t symbolCount() const { return symbolCount_; }
  void require(Expr condition, const std::string& message);
  /// Whether it holds here, always or since it has been required.
  bool holds(Expr condition) const;
  /// Whether `readSizes` has bound it in a block that is still open.
  bool hasRead(Expr symbol) const;
  /// Requires `a == b` and returns the simpler of the two.
  Expr requireEqual(Expr a, Expr b, const std::string& what);
  /// min and max, simplified by what has been required.
  Expr knownMin(Expr a, Expr b) const;
  Expr knownMax(Expr a, Expr b) const;
  Expr broadcast(Expr a, Expr b);
  Shape broadcast(const Shape& a, const Shape& b);
  /// The elements of a small integer tensor: expressions where they follow from shapes, and otherwise new symbols.
  Exprs readSizes(Value tensor, Interval bounds = {-kMaxSizeValue, kMaxSizeValue});

  // Sources.

  Value constant(const Tensor& tensor, bool isEncoded = false);
  Value scalar(DType type, double value) { return constant(Tensor::of(Scalar::ofReal(type, value))); }
  Value full(Scalar value, const Shape& shape) { return broadcastTo(constant(Tensor::of(value)), shape); }
  Value iota(const Shape& shape, Expr element, DType type = DType::I64);
  /// A tensor that lists `elements`.
  Value sizes(const Exprs& elements, const Shape& shape, DType type = DType::I64);

  // Views.

  Value view(Value input, Shape shape, op::View view);
  /// The caller has required the element counts to agree.
  Value reshape(Value input, const Shape& shape);
  /// Axis k of the result is axis `order[k]` of the input.
  Value transpose(Value input, const Axes& order);
  /// The caller has required the shapes to broadcast to `shape`.
  Value broadcastTo(Value input, const Shape& shape);
  Value slice(Value input, size_t axis, Expr start, Expr count, Expr step = 1);
  /// Negative amounts crop.
  Value pad(Value input, const Exprs& before, const Exprs& after, Scalar fill);

  // Computation.

  /// Broadcasts its operands as NumPy does.
  Value map(ScalarOp function, Values operands);
  Value cast(Value input, DType type);
  Value concat(Values parts, size_t axis);
  /// `coordinates` broadcast to `shape`.
  Value gather(Value data, const Values& coordinates, op::Addressing addressing, const Shape& shape);
  Value scatter(Value data, const Values& coordinates, Value updates, op::Scatter scatter);
  Value reduce(ScalarOp combine, Value input, Axes axes);
  Value scan(ScalarOp combine, Value input, size_t axis);
  /// Inputs name a domain axis for each of their own; the domain's first `resultRank` axes are kept.
  Value contract(Value lhs, const Axes& lhsAxes, Value rhs, const Axes& rhsAxes, const Shape& domain,
                 size_t resultRank);

 private:
  /// Equal for nodes that compute the same. Expressions stay out of the text: they may be long, or print alike.
  struct Identity {
    explicit Identity(const Node& node);
    bool operator==(const Identity&) const = default;
    struct Hash {
      size_t operator()(const Identity& identity) const;
    };

    std::string outline;
    Exprs expressions;
  };

  struct Scope {
    Block block;
    std::unordered_map<Identity, Value, Identity::Hash> shared;
    std::unordered_set<Expr> required;
    /// Expressions that have been required to be at least 0.
    Exprs nonNegative;
    /// The symbols that have been read from each tensor.
    std::unordered_map<Value, Exprs> read;
  };

  const Node* create(Node node);
  void append(const Node* node);
  std::optional<Value> simplified(const Node& node);
  bool isRequired(Expr condition) const;
  bool isRequiredAtMost(Expr a, Expr b) const;
  Values addressOperands(Value data, const Values& coordinates, const Shape& shape);

  Graph graph_;
  std::vector<Scope> scopes_;
  std::map<std::pair<Scalar, size_t>, Value> scalars_;
  std::vector<std::string> origins_;
  std::string place_;
  size_t symbolCount_ = 0;
};

}  // namespace ingot
