// Builds op::Loop nodes, finding out which sizes change from turn to turn.
#pragma once

#include "compiler/support/error.hpp"
#include "frontend_onnx/call.hpp"

namespace ingot::frontend {

/// A node's subgraph, for one of its turns.
Results lowerTurn(const Call& call, const GraphDef& body, Expr turn, const Data& arguments,
                  bool allowsOpenRanks = false);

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

/// Requires that shape, unless the stack is of no turns and so may have any.
Array withItemsOfShape(const Array& stack, const Shape& item);

/// A turn of a loop that may carry sequences.
struct DataTurn {
  Data carried;
  Arrays stacked;
  /// Each is the next item of a sequence, and need not have the shape of the last.
  Arrays listed;
  Expr continues = 1;
};

/// A turn has changed the rank of a tensor that it carries.
struct RankChanges : UserError {
  RankChanges(const UserError& refusal, std::vector<TensorType> stacked)
      : UserError(refusal), stacked(std::move(stacked)) {}

  /// What it gave to stack.
  std::vector<TensorType> stacked;
};

/// The same for those. Returns the last carried values, then the stacks, then the sequences.
Data buildDataLoop(Builder& builder, const std::optional<Expr>& limit, Expr enters, const Data& initial,
                   const std::function<DataTurn(Expr turn, const Data& carried)>& body);

}  // namespace ingot::frontend
