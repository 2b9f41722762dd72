#pragma once

#include "compiler/passes/fused_graph.hpp"

namespace ingot {

/// The least that any kernel for a group must do, which a profile measures it against.
struct Work {
  /// Arithmetic operations, where a multiply-add counts as two.
  Expr flops;
  /// Each element that it reads or writes, once.
  Expr bytes;
};

Work workOf(const Group& group, const FusedGraph& fused);

}  // namespace ingot
