// Questions that several passes ask of a graph.
#pragma once

#include <algorithm>
#include <functional>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Visits every node, those of nested blocks before the node that holds them.
void forEachNode(const Block& block, const std::function<void(const Node&)>& visit);

/// Visits the expressions that an operation computes with, apart from those in its blocks.
void forEachExpr(Operation& operation, const std::function<void(Expr&)>& visit);

/// Whether one of these inputs, a graph's or a schedule's, has the size in its shape.
template <typename Inputs>
bool isFed(Expr size, const Inputs& inputs) {
  return std::ranges::any_of(inputs, [&](const auto& input) { return std::ranges::count(input.shape, size) > 0; });
}

/// Whether their shapes decide it, so that it is known before a call does any work.
template <typename Inputs>
bool followsFrom(Expr size, const Inputs& inputs) {
  return std::ranges::all_of(size.variables(), [&](const Atom* symbol) { return isFed(Expr::of(symbol), inputs); });
}

inline bool isMap(Value value, ScalarOp function) {
  return value.as<op::Map>() && value.as<op::Map>()->function == function;
}

/// The value under an unmasked view, and where `index` lies in it.
std::pair<Value, Index> unviewed(Value value, const Index& index);

/// Whether it is a constant, however often a free size repeats it.
bool viewsConstant(Value value);

/// The model's nodes that any of these came from.
std::vector<std::string> originsOf(const Values& values);

/// Whether it is a 16-bit float cast to float32. Every reader does that for itself, so that memory holds the former.
bool isWidening(Value value);

/// Whether only maps, and views that no symbol affects, lie between it and constants.
bool followsFromConstants(Value value);

/// The axes of a contraction's result that only its right operand has.
Axes columnAxesOf(const Node& contraction);

struct Scaling {
  Value input;
  double factor = 1;
};

/// For a float32 that is another times or over a positive number, perhaps rounded to 16 bits and widened again.
std::optional<Scaling> scalingOf(Value value);
/// The number that a score or another value is multiplied by, if `function(x, operand)` does that and it is positive.
std::optional<double> positiveFactorOf(ScalarOp function, Value operand);

/// Whether it only rearranges or widens a constant that has no infinity or NaN.
bool isKnownToBeFinite(Value value);

/// Whether an index over attention's scores, which have this shape, changes with the query and with the key.
bool variesWithQueryAndKey(const Index& index, const Shape& scores);

}  // namespace ingot
