#pragma once

#include <iosfwd>

#include "compiler/graph/ir.hpp"

namespace ingot {

std::ostream& operator<<(std::ostream& out, const TensorType& type);
std::ostream& operator<<(std::ostream& out, Value value);
/// The operation and its attributes, without nested blocks or the elements of a constant.
std::string describe(const Operation& operation);
std::ostream& operator<<(std::ostream& out, const Node& node);
std::ostream& operator<<(std::ostream& out, const Graph& graph);

}  // namespace ingot
