#pragma once

#include "codegen/gpu/tile_plan.hpp"
#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// A work-group's tile of sums, spread over its threads' registers, and the engine that adds products to it.
class Multiplier {
 public:
  /// A few sums of one row, in a variable of this thread.
  struct Piece {
    Expr row;
    Expr column;
    Val variable;
  };
  /// A vector of finished sums, and whether this thread has one.
  struct Result {
    Expr row;
    Expr column;
    Expr active;
    Val sums;
  };
  using Results = std::vector<Result>;

  /// With crews, `warpgroup` is this one's number in its crew.
  Multiplier(GpuContext& context, const TilePlan& plan, const std::optional<Expr>& warpgroup = std::nullopt);

  const std::vector<Piece>& pieces() const { return pieces_; }
  const Piece& pieceAt(size_t row, size_t column) const { return pieces_[(row * columns_.size()) + column]; }
  size_t piecesInRow() const { return columns_.size(); }
  void add(const SharedTile& lhs, const SharedTile& rhs);

  // For warpgroups, which go on while their products are worked out.
  /// These products replace the sums.
  void start(const SharedTile& lhs, const SharedTile& rhs);
  /// The left operand is in variables, four words for each fragment's depth.
  void start(const Vals& lhs, const SharedTile& rhs);
  /// Until at most `pending` of all the warpgroup's starts are unfinished. `held` are variables that those only read.
  void await(int64_t pending, const Vals& held = {});

  /// Writes the sums to scratch memory, `sumStride` apart and slice after slice.
  void spill(Val address);
  /// Hands out the sums as the kernel's vectors, a few at a time. It may use `sumBytes` of scratch memory, where the
  /// tiles were.
  void drain(const std::function<void(const Results&)>& visit);
  /// The places that `drain` will hand out at this visit, without their sums. Nothing if it visits them in a loop.
  Results foreseen(size_t visit) const;

 private:
  /// How many vectors each thread drains, and how many at a time.
  int64_t share() const;
  int64_t batch() const;
  Results placesOf(Expr turn) const;
  Result placeInQuad(size_t row, size_t firstColumn) const;
  Result gatherInQuad(size_t row, size_t firstColumn);
  Vals runsOf(const SharedTile& tile, Expr position, int count, Expr k, int steps);
  void addProduct(Val sum, Val left, int lane, Val right);
  void addByThread(const SharedTile& lhs, const SharedTile& rhs, Expr start);
  void addByWarp(const SharedTile& lhs, const SharedTile& rhs, Expr start);
  void addParts(const SharedTile& lhs, const SharedTile& rhs);
  void startSpan(const SharedTile& lhs, const SharedTile& rhs, Expr start, bool overwrites);
  void multiplyTiles(const SharedTile& lhs, const SharedTile& rhs, Expr start, bool overwrites);
  Val loadFragments(const SharedTile& tile, Expr position, Expr k);
  /// Of one instruction's 64 rows.
  Vals variablesOf(size_t band) const;
  Vals variables() const;
  /// The variable that the engine adds to.
  Val targetAt(size_t row, size_t column) const;
  void startHalfSums();
  void endSpan();
  /// Leaves all the sums so far in the pieces.
  void settle();

  GpuContext& context_;
  Writer& writer_;
  Indexer& indexer_;
  TilePlan plan_;
  /// Where this thread's engine lies in the grid of engines.
  Expr slice_;
  Expr engineRow_;
  Expr engineColumn_;
  /// The thread has a piece for each of these rows and columns.
  Exprs rows_;
  Exprs columns_;
  std::vector<Piece> pieces_;
  /// An engine takes its slice of a tile in spans of this depth.
  int64_t spanDepth_;
  /// Where the engine sums only a few steps, in float16 or from split factors: a variable for each piece.
  Vals shortSums_;
  /// How many spans those hold.
  Val spansHeld_;
};

}  // namespace ingot::kernel::gpu
