#pragma once

#include "codegen/gpu/shared_tile.hpp"
#include "codegen/gpu/work_group.hpp"

namespace ingot::kernel::gpu {

/// An operand of a product, seen as a matrix: `extent` rows or columns, by `depth` steps of the sum.
class Factor {
 public:
  using Indexing = std::function<Index(Expr position, Expr k)>;

  /// A factor as the copy engine sees it: the map without its box, and the coordinates of an element.
  struct Strided {
    TensorMap map;
    Indexing coordinates;
  };

  Factor(GpuContext& context, Value value, Expr extent, Expr depth, Indexing index);
  /// From now on it is read from a constant whose panels cut the depth, or else the extent.
  void usePacking(const Packing& packing, Expr batch, bool alongDepth);

  Expr extent() const { return extent_; }
  Expr depth() const { return depth_; }
  bool isPacked() const { return packed_.has_value(); }
  /// Whether neighbours along this axis are neighbours in memory, within a vector of `lanes` at least.
  bool runs(bool alongDepth, int lanes) const;
  /// Whether the chunks of such a tile are aligned runs in memory, which can be copied as they are.
  bool isCopyable(const TileLayout& tile) const;
  std::optional<Strided> strided(bool alongDepth) const;

  /// Where an element lies, unless it has to be computed. Padding is part of the mask.
  std::optional<Access> locate(Expr position, Expr k, Expr mask) const;
  /// An element as memory has it, or as it is computed; 0 where the mask is false.
  Val at(Expr position, Expr k, Expr mask) const;

 private:
  struct Packed {
    Val address;
    Expr batch;
    bool alongDepth;
    /// Of the batch, the panels, a panel's lines and their elements.
    Shape shape;

    Index coordinates(Expr position, Expr k) const;
  };

  /// Some position and step, of which one runs over a vector of `lanes` as `lane` does.
  std::pair<Expr, Expr> anyVector(bool alongDepth, int lanes, Expr lane) const;

  GpuContext& context_;
  Value value_;
  Expr extent_;
  Expr depth_;
  Indexing index_;
  std::optional<Packed> packed_;
};

}  // namespace ingot::kernel::gpu
