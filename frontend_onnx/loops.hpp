// Builds op::Loop nodes, finding out which sizes change from turn to turn.
#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

/// What one turn of a loop gives.
struct Turn {
  Arrays carried;
  Arrays stacked;
  Expr continues = 1;
};

/// May be called more than once, each time with more general shapes.
using LoopBody = std::function<Turn(Expr turn, const Arrays& carried)>;

/// Runs `body` if `enters`, then for as long as it continues, at most `limit` times.
/// Returns the last carried values, then the stacks.
Arrays buildLoop(Builder& builder, std::optional<Expr> limit, Expr enters, const Arrays& initial, const LoopBody& body);

}  // namespace ingot::frontend
