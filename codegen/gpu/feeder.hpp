#pragma once

#include "codegen/gpu/factor.hpp"
#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// Brings tiles of a factor into scratch memory, with zeros past its edges.
class Feeder {
 public:
  /// Each asks more of the factor's layout than the one before, and less of the threads.
  enum Method : uint8_t { kThroughRegisters, kAsync, kCopyEngine };

  /// Where a factor's tiles go, and how.
  struct Route {
    TileLayout layout;
    Method method = kThroughRegisters;
  };

  /// By the best method, up to `most`, that the factor allows.
  static Route routeFor(const Factor& factor, const TileLayout& layout, Method most);

  Feeder(GpuContext& context, const Factor& factor, const Route& route);

  Method method() const { return method_; }
  const FactorReader& reader() const { return reader_; }
  /// Whether it may start before the launch's inputs are ready.
  bool needsNoInputs() const { return reader_.factor().isPacked(); }

  /// Starts on the tile whose corner is at this position and step of the sum. The tile is there after `finish` and a
  /// barrier; for kAsync, once the copies have been awaited too; for kCopyEngine, once `signal` has been.
  void start(const SharedTile& tile, Expr position, Expr k, std::optional<Val> signal = std::nullopt);
  void finish(const SharedTile& tile);

 private:
  /// One of this thread's vectors, in the tile.
  struct Vector {
    Expr position;
    Expr k;
    Expr active;
  };

  void dealVectors();
  /// What the tiles hold of an element.
  Vals partsOf(Val value) const;
  void copyBoxes(const SharedTile& tile, Expr position, Expr k, Val signal);

  GpuContext& context_;
  Indexer& indexer_;
  FactorReader reader_;
  TileLayout layout_;
  Method method_;
  bool lanesAlongDepth_ = true;
  std::vector<Vector> vectors_;
  Vals loaded_;
  int64_t mapNumber_ = 0;
  int taps_ = 0;
  Factor::Indexing coordinates_;
};

}  // namespace ingot::kernel::gpu
