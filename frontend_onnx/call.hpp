// What the lowering of an operator sees: one node, with its inputs already in the graph IR.
//
// A call notes which inputs and attributes its lowering reads, and the node is refused if it has any other. Asking
// whether one is there does not read it.
#pragma once

#include <set>

#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/datum.hpp"
#include "frontend_onnx/model.hpp"

namespace ingot::frontend {

class Scope;

class Call {
 public:
  Call(Scope& scope, const NodeDef& node, int64_t opset, Attributes attributes, Data inputs)
      : scope_(&scope), node_(&node), opset_(opset), attributes_(std::move(attributes)), inputs_(std::move(inputs)) {}

  Scope& scope() const { return *scope_; }
  Builder& builder() const;
  const NodeDef& node() const { return *node_; }
  int64_t opset() const { return opset_; }
  Array wrap(Value value) const { return {builder(), value}; }
  template <typename Number>
  Array listOf(const std::vector<Number>& numbers) const {
    return wrap(builder().constant(tensorOf(numbers)));
  }

  // Inputs and outputs.

  size_t inputCount() const { return inputs_.size(); }
  /// Of those that are tensors. Reads none of them.
  std::vector<std::optional<TensorType>> inputTypes() const;
  /// Reads them all.
  const Data& inputs() const;
  /// An input of any kind, or nothing if it is left out.
  const Datum& datum(size_t k) const;
  /// The same call, with float32 in the place of the types that are for storage only.
  Call widened() const;
  /// What the operator `type` gives for other inputs, with this call's attributes.
  Data delegate(const std::string& type, Data inputs, std::optional<int64_t> opset = {}) const;
  bool hasInput(size_t k) const { return k < inputs_.size() && inputs_[k].index() != 0; }
  Array operator[](size_t k) const;
  /// An input whose rank must be within `ranks`.
  Array input(size_t k, Interval ranks) const;
  Array input(size_t k, int64_t rank) const { return input(k, {rank, rank}); }
  Array inputOfRankAtLeast(size_t k, int64_t rank) const { return input(k, {rank, Interval::kHighest}); }
  /// An input that must be Arrays or a Stack.
  const Datum& sequence(size_t k) const;
  /// An input that must be known when compiling. `role` names it in the error: "axes".
  Tensor constant(size_t k, std::string_view role) const;
  [[noreturn]] void refuseNotConstant(size_t k, std::string_view role) const;
  Integers constantIntegers(size_t k, std::string_view role) const;
  /// The elements of an input that holds sizes or positions.
  Exprs sizes(size_t k) const { return builder().readSizes((*this)[k]); }
  /// The same, where none may be negative.
  Shape shape(size_t k) const;
  Expr size(size_t k) const { return builder().readSizes((*this)[k].scalar())[0]; }
  size_t outputCount() const { return node_->outputs.size(); }
  bool wantsOutput(size_t k) const { return k < outputCount() && !node_->outputs[k].empty(); }

  // Attributes. Those without a fallback are required.

  /// Reads none of them.
  const Attributes& attributes() const { return attributes_; }
  /// Counts one of them as read, by the function or the user's kernel that gets it.
  void handOn(std::string_view name) const { readAttributes_->emplace(name); }
  bool has(std::string_view name) const { return attributes_.contains(name); }
  template <typename Type>
  const Type& get(std::string_view name) const {
    const auto* value = std::get_if<Type>(&attribute(name).value);
    if (value == nullptr) throw UserError(text("its attribute ", quote(name), " has the wrong type"));
    return *value;
  }
  int64_t integer(std::string_view name) const { return get<int64_t>(name); }
  int64_t integer(std::string_view name, int64_t fallback) const { return has(name) ? integer(name) : fallback; }
  /// An integer from 1 to kMaxDimension.
  int64_t count(std::string_view name) const;
  int64_t count(std::string_view name, int64_t fallback) const { return has(name) ? count(name) : fallback; }
  /// An integer that must be 0 or 1.
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, float fallback) const { return has(name) ? get<float>(name) : fallback; }
  Reals reals(std::string_view name) const { return has(name) ? get<Reals>(name) : Reals(); }
  const Integers& integers(std::string_view name) const { return get<Integers>(name); }
  Integers integers(std::string_view name, const Integers& fallback) const {
    return has(name) ? integers(name) : fallback;
  }
  /// A string attribute that must be one of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  /// ONNX numbers no type with 0, which is some operators' default.
  DType elementType(std::string_view name, DType fallback) const {
    return integer(name, 0) != 0 ? elementTypeOf(integer(name)) : fallback;
  }
  /// `x` in the float type that an attribute asks to compute in, or in a more precise one.
  Array inPrecision(std::string_view name, const Array& x) const;
  const GraphDef& graph(std::string_view name) const { return *get<std::shared_ptr<const GraphDef>>(name); }
  /// The attribute "axis".
  size_t axis(size_t rank, int64_t fallback) const;

  // What later opsets moved from an attribute to input `k`.

  std::optional<Integers> constantList(std::string_view name, size_t k) const;
  std::optional<Exprs> sizeList(std::string_view name, size_t k = SIZE_MAX) const;

  // What is left unread.

  /// Declares that these attributes, or this input, cannot change the node's results.
  void disregard(std::initializer_list<std::string_view> names) const;
  void disregardInput(size_t k) const { readInputs_->insert(k); }
  void refuseUnread() const;

 private:
  const Attribute& attribute(std::string_view name) const;

  Scope* scope_;
  const NodeDef* node_;
  int64_t opset_;
  Attributes attributes_;
  Data inputs_;
  // Shared with its copies.
  std::shared_ptr<std::set<size_t>> readInputs_ = std::make_shared<std::set<size_t>>();
  std::shared_ptr<std::set<std::string>> readAttributes_ = std::make_shared<std::set<std::string>>();
};

/// Refuses a part or a use of an operator, which `what` names.
[[noreturn]] void refuseUnsupported(std::string_view what);

/// An axis as ONNX writes it, which counts from the end when negative.
size_t axisOf(int64_t axis, size_t rank);
/// Refuses one that is listed twice.
Axes axesOf(const Integers& axes, size_t rank);
/// Refuses a list of the wrong length.
void expectLength(size_t length, size_t expected, std::string_view what);

}  // namespace ingot::frontend
