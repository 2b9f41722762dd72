// Prefetches of a contraction's activations. A register tile walks several rows at once and then pauses for a long sum,
// which the processor's own prefetchers do not follow.
#pragma once

#include "codegen/cpu/tiling.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::cpu {

inline constexpr int64_t kCacheLine = 64;

inline int64_t elementsInLine(Val address) {
  return kCacheLine / static_cast<int64_t>(byteSize(address.type().element));
}

/// Whether the tensors that a group reads and writes are likely too large for a core's own caches, in one sample.
bool outgrowsCache(const Decider& decider);

/// Whether it is a product in a loop, all of whose weights stay in those caches from turn to turn.
bool findsWeightsCached(const Problem& problem);

/// For a product whose sum and columns are static.
class Lookahead {
 public:
  struct Plan {
    Point origin;
    Tiling tiling;
    int64_t panelWidth = 1;
    Expr turns;
    /// Whether a block is small, and goes through all the panels before the next block starts.
    bool hasSmallBlocks = false;
  };

  Lookahead(Context& context, const MatrixProduct& product, Plan plan);

  /// Asks for what the tile's epilogue will touch, if the condition holds.
  void beforeTile(const std::vector<Point>& rows, Expr panel, Expr condition);
  /// Asks for a turn's share of the rows that come next.
  void duringTurn(Expr block, Expr panel, const Tile& rows, Expr turn, const Point& firstFactor);

 private:
  /// A tensor whose rows lie one after another.
  struct Stream {
    Access firstRow;
    int64_t rowSize = 0;
  };

  bool addStream(Value value, Expr offset, Expr used);
  void fetchRun(const Stream& stream, Expr first, int64_t count);

  Context& context_;
  const MatrixProduct& product_;
  Plan plan_;
  std::vector<Stream> streams_;
  /// A left operand whose rows are neighbours, so that each step of the sum reads another plane.
  std::optional<Val> planes_;
  /// The epilogue's tensors that are no streams.
  std::vector<Reads::Load> others_;
};

}  // namespace ingot::kernel::cpu
