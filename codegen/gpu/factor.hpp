#pragma once

#include "codegen/elements.hpp"
#include "codegen/gpu/shared_tile.hpp"

namespace ingot::kernel::gpu {

/// An operand of a product, seen as a matrix: `extent` rows or columns, by `depth` steps of the sum.
class Factor {
 public:
  using Indexing = std::function<Index(Expr position, Expr k)>;
  /// Questions about a factor use the indices below this number, so its indexing must not.
  static constexpr size_t kOwnIndices = 3;

  /// A factor as the copy engine sees it: the map without its buffer, and the coordinates of an element. A map
  /// without a box takes a slab's lines along its first two axes.
  struct Strided {
    TensorMap map;
    Indexing coordinates;
  };

  /// With `panels` it is read from those, which cut the depth, or else the extent.
  struct Panels {
    Packing packing;
    bool alongDepth = true;
  };

  Factor(const Problem& problem, Value value, Expr extent, Expr depth, Indexing index);
  /// The matrix at this position of the panels' batch.
  Factor packedAs(const Panels& panels, Expr batch) const;

  /// One that is these windows of an image, along its depth.
  Factor withWindows(Strided windows) const;
  /// For panels along the depth, of a multiple of 32 lines. The copy engine then orders each 32 lines of a tile of this
  /// extent so that a thread's sums from wgmma are eight neighbours.
  Factor inOrderOfSums(int64_t tileExtent) const;
  /// Without the positive numbers that it is multiplied by on its way from memory. `scale` is multiplied by those.
  Factor unscaled(double& scale) const;

  Expr extent() const { return extent_; }
  Expr depth() const { return depth_; }
  bool isPacked() const { return packed_.has_value(); }
  /// Whether neighbours along this axis are neighbours in memory, within a vector of `lanes` at least.
  bool runs(bool alongDepth, int lanes) const;
  /// Whether a tile should lie along the depth: it does unless memory runs the other way.
  bool prefersDepth(int lanes) const { return runs(true, lanes) || !runs(false, lanes); }
  /// Whether the chunks of such a tile are aligned runs in memory, which can be copied as they are.
  bool isCopyable(const TileLayout& tile) const;
  std::optional<Strided> strided(bool alongDepth) const;

 private:
  friend class FactorReader;

  struct Packed {
    Panels panels;
    Expr batch;
    /// Of the batch, the panels, a panel's lines and their elements.
    Shape shape;

    Index coordinates(Expr position, Expr k) const;
  };

  /// In the panels, or else in a stored value. Padding is part of the mask.
  struct Place {
    std::optional<Value> stored;
    DType type;
    Expr offset;
    Expr mask;
  };

  /// Nothing if the element has to be computed.
  std::optional<Place> placeOf(Expr position, Expr k, Expr mask) const;
  /// Some position and step, of which one runs over a vector of `lanes` as `lane` does.
  std::pair<Expr, Expr> anyVector(bool alongDepth, int lanes, Expr lane) const;

  const Problem* problem_;
  Value value_;
  Expr extent_;
  Expr depth_;
  Indexing index_;
  std::optional<Packed> packed_;
  /// Where `strided` cannot find it for itself.
  std::optional<Strided> ownMap_;
};

/// Loads a factor's elements.
class FactorReader {
 public:
  FactorReader(Context& context, Factor factor);

  const Factor& factor() const { return factor_; }
  /// Where an element lies, unless it has to be computed.
  std::optional<Access> locate(Expr position, Expr k, Expr mask) const;
  /// An element as memory has it, or as it is computed; 0 where the mask is false.
  Val at(Expr position, Expr k, Expr mask) const;

 private:
  Context& context_;
  Factor factor_;
  Val panels_;
};

}  // namespace ingot::kernel::gpu
