#pragma once

#include "compiler/schedule/lowering.hpp"

namespace ingot {

/// What the buffers of a group's launch hold.
std::vector<Operand> operandsOf(const std::vector<Argument>& arguments, const Group& group, const FusedGraph& fused);
/// A call's inputs, then its results.
std::vector<Operand> operandsOf(const Node& call);

}  // namespace ingot
