// The graph IR: a few operations on tensors of static rank and symbolic shape.
//
// Nodes are immutable and listed in execution order; a pass builds a new graph. Expressions in an operation may
// mention symbols, and indices: index k is the position along axis k of the result, unless a comment says otherwise.
// A nested block may use any value that comes before its node.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/interface.hpp"
#include "compiler/graph/tensor.hpp"
#include "compiler/sym/indexing.hpp"

namespace ingot {

inline constexpr size_t kMaxRank = 16;

struct TensorType {
  DType dtype = DType::F32;
  Shape shape;

  bool operator==(const TensorType&) const = default;
};

struct Node;

/// One result of a node.
struct Value {
  const Node* node = nullptr;
  size_t result = 0;

  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  size_t rank() const { return shape().size(); }
  /// The operation that produced it, if that is an `Operation`.
  template <typename Operation>
  const Operation* as() const;
  Value input(size_t position) const;

  explicit operator bool() const { return node != nullptr; }
  bool operator==(const Value&) const = default;
};

using Values = std::vector<Value>;

struct Block {
  Values parameters;
  std::vector<const Node*> nodes;
  Values results;
};

namespace op {

/// A graph input, or a value that a loop carries.
struct Parameter {};

struct Constant {
  Tensor tensor;
  /// Whether it must stay this small: kernels decode it, and nothing that follows from it is folded.
  bool isEncoded = false;
};

/// Integers or booleans computed from their position and from symbols: ranges, masks, shapes.
struct Iota {
  Expr element;
};

/// A scalar function of inputs that all have the result's shape.
struct Map {
  ScalarOp function;
};

/// result[i] = mask(i) ? input[index(i)] : fill. Reshapes, transposes, slices, broadcasts, pads and sliding windows.
struct View {
  Index index;
  Expr mask = 1;
  Scalar fill;
  /// For a view that only rearranges: where each element lands. Its indices run over the input's axes.
  std::optional<Index> inverse;
};

struct Concat {
  size_t axis;
  /// In a ragged batch: how much of the first part counts, by index 0. The others follow that much of it.
  std::optional<Expr> firstLength;
};

/// A position in a data tensor of which some coordinates are read from tensors. Those count from the end when
/// negative, and one that is out of range is an error at run time.
struct Addressing {
  /// One coordinate for each axis of the data; those of `indirectAxes` are ignored.
  Index index;
  Axes indirectAxes;
};

/// Inputs: the data, then a tensor of the result's shape for each indirect axis.
struct Gather {
  Addressing addressing;
};

/// The data with each update written, in row-major order, or combined with what is there.
/// Inputs: the data, a tensor of the updates' shape for each indirect axis, the updates. Indices run over the updates.
struct Scatter {
  Addressing addressing;
  std::optional<ScalarOp> combine;
};

/// Combines along `axes`, which stay, with size 1.
struct Reduce {
  ScalarOp combine;
  Axes axes;
};

/// The inclusive running combination along an axis.
struct Scan {
  ScalarOp combine;
  size_t axis;
};

/// The positions along an axis of the input's elements, from the least or from the greatest, as int64. Equal elements
/// keep their order, and NaN is the greatest. The result may be shorter on that axis, and then has the first ones.
struct Sort {
  size_t axis;
  bool descending = false;
};

/// Takes each row of keys down decision trees, and combines the leaves that it reaches in each group of trees. The
/// result is [rows, groups, width]. Nothing checks the positions in the tables, which are constants.
struct Forest {
  /// Its inputs. All but the last have one integer type.
  enum Input : uint8_t {
    /// [rows, columns].
    kKeys,
    /// [nodes, 2]: a threshold, and then the first of two children, shifted left, with a column in the low bits. A key
    /// above the threshold leads to the second child. A last node leads to itself, and its threshold is its leaf.
    kNodes,
    /// [groups, bundles, 1 + trees]: how many steps to take, and each tree's first node.
    kBundles,
    /// [leaves, width].
    kLeaves,
  };

  ScalarOp combine;
  int columnBits = 0;
};

/// A sum of products of two inputs: matmul, einsum and, over a sliding window, convolution.
/// Its domain is the result's axes followed by the `summed` ones; each input names a domain axis for each of its own.
/// Inputs have the result's type, or else one is uint8, the other int8 and the result int32.
struct Contract {
  static constexpr int64_t kWholeSum = INT64_MAX;

  Axes lhsAxes;
  Axes rhsAxes;
  Shape summed;
  /// Whether both inputs are widened 16-bit floats that memory should hold as such.
  bool keepsInputsNarrow = false;
  /// If they are float16: how many products at a time may be summed in float16 too.
  int64_t halfSumSteps = 0;
  /// Whether the model lets the left input be rounded to bytes, with a scale for each block of the right one's codes.
  bool mayRoundToBytes = false;
};

/// softmax(steps(Q K^T)) V, without ever holding all the scores.
/// Inputs: Q [..., queries, depth], K [..., keys, depth], V [..., keys, width], then the steps' other operands in
/// order, each of shape [..., queries, keys].
struct Attention {
  /// score = function(...), with the score as operand number `position`.
  struct Step {
    ScalarOp function;
    size_t position;
  };
  /// Which of the rows whose softmax is NaN weigh every key with 0 instead.
  enum class ZeroedRows : uint8_t {
    None,
    /// Those whose scores are all minus infinity.
    Hidden,
    All,
  };
  std::vector<Step> steps;
  ZeroedRows zeroedRows = ZeroedRows::None;
  /// In a ragged batch: how many of the keys there are, by index 0.
  std::optional<Expr> keyCount;
};

/// Where the branches' results differ in a size, the node's result has a new symbol, which it binds.
struct If {
  Expr condition;
  Block then;
  Block otherwise;
};

/// Inputs: the first values of the body's parameters. The body's results are their next values, then values to stack.
/// The node's results are the parameters' last values, then the stacks. A size of a parameter that changes between
/// turns is a symbol that the loop binds.
struct Loop {
  /// The symbol that counts finished turns.
  Expr turn;
  /// Whether to run the first turn, and, evaluated at the end of each, the next.
  Expr enter;
  Expr repeat;
  Block body;
};

/// Kernels that the user supplies. The inputs and results are their buffers, dense and row-major.
struct Call {
  /// For checking them, a call may only hold up its inputs for a tool to read: their results, or generated kernels'.
  enum class Purpose : uint8_t { Run, ShowActual, ShowExpected };

  /// Which of the plan's replacements.
  size_t supplier = 0;
  /// What the names in its formulas stand for.
  std::map<std::string, Expr> sizes;
  /// The results that start as copies. The last inputs are their originals, and no buffers of the kernels.
  std::vector<size_t> updated;
  Purpose purpose = Purpose::Run;
};

/// Binds one symbol to each element of a small integer tensor, clamped to the symbol's bounds. Has no result.
struct BindSize {
  Exprs symbols;
};

/// Stops the call with `message` unless the condition holds. Has no result.
struct Check {
  Expr condition;
  std::string message;
};

}  // namespace op

using Operation = std::variant<op::Parameter, op::Constant, op::Iota, op::Map, op::View, op::Concat, op::Gather,
                               op::Scatter, op::Reduce, op::Scan, op::Sort, op::Forest, op::Contract, op::Attention,
                               op::If, op::Loop, op::Call, op::BindSize, op::Check>;

struct Node {
  Operation operation;
  Values inputs;
  std::vector<TensorType> types;
  /// The model's nodes that it came from.
  std::vector<std::string> origins;
  /// Creation order within its graph.
  size_t id = 0;

  template <typename Op>
  const Op* as() const {
    return std::get_if<Op>(&operation);
  }
  Value result(size_t position = 0) const { return {this, position}; }
  std::vector<const Block*> blocks() const;
  /// Whether it binds symbols, can stop the call or is opaque, and so must run even if no result is used.
  bool hasEffects() const;
};

inline const TensorType& Value::type() const { return node->types[result]; }
inline Value Value::input(size_t position) const { return node->inputs[position]; }
template <typename Op>
const Op* Value::as() const {
  return node->as<Op>();
}

/// An input as callers see it. Each size is a constant or a symbol; the parameter's own shape may be simpler, where
/// a check makes two sizes equal.
struct Input {
  std::string name;
  Shape shape;
};

/// A tensor of the model, by which a plan can speak of a value.
struct NamedTensor {
  std::string name;
  /// The subgraphs that it lies in, from the outermost.
  std::vector<std::string> graphs;
  /// It may be in no block, like a view that its readers have absorbed.
  Value value;
};

struct Graph {
  std::vector<Input> inputs;
  std::vector<std::string> outputNames;
  Block body;
  /// In the order in which the model computes them.
  std::vector<NamedTensor> tensors;
  /// What the compile's options made of each of the model's free dimensions: a symbol with its bounds, or a size.
  std::map<std::string, Expr> dimensions;
  /// Only as the importer gives it.
  Interface interface;
  /// Owns the nodes. Constants are in no block.
  std::shared_ptr<std::deque<Node>> nodes;
};

/// The shape of a contraction's domain.
Shape domainOf(const Node& contraction);
/// The type in which a contraction of these sums.
std::optional<DType> sumTypeOf(DType lhs, DType rhs);
/// The value under any views.
Value viewedValue(Value value);
/// Whether it is a constant, or a view of one that no symbol affects.
bool isConstant(Value value);
/// The value of every element, if they are all one constant.
std::optional<Scalar> splatOf(Value value);

}  // namespace ingot

template <>
struct std::hash<ingot::Value> {
  size_t operator()(ingot::Value value) const { return (value.node->id * 31) + value.result; }
};
