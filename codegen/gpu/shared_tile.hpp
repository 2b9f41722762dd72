#pragma once

#include "codegen/ir/memory.hpp"
#include "codegen/parts.hpp"

namespace ingot::kernel::gpu {

/// How a tile of a factor, `extent` rows or columns by `depth` steps of the sum, lies in scratch memory.
///
/// A swizzled tile is cut into slabs whose lines are 128 bytes long, and the 16-byte chunks of a line are permuted by
/// the line's number. That is free of bank conflicts along either axis, and is what TMA writes and wgmma reads.
struct TileLayout {
  static constexpr int kChunkBytes = 16;
  static constexpr int64_t kLineBytes = 128;

  DType type = DType::F32;
  int64_t extent = 1;
  int64_t depth = 1;
  /// Which axis is contiguous.
  bool alongDepth = false;
  bool swizzled = false;
  /// If more than one, the elements are float32, and a tile of each of their bfloat16 parts follows the one before.
  int64_t parts = 1;

  int64_t elementBytes() const { return static_cast<int64_t>(byteSize(type)); }
  int64_t lines() const { return alongDepth ? extent : depth; }
  /// In elements.
  int chunkLength() const { return kChunkBytes / static_cast<int>(elementBytes()); }
  int64_t lineLength() const;
  /// Lines that are not swizzled are padded by a vector, which keeps only chunks of that size aligned.
  bool hasAlignedChunks() const;
  double scale() const { return parts > 1 ? kernel::parts::kScale : 1; }
  int64_t slabs() const;
  int64_t count() const { return parts * slabs() * lines() * lineLength(); }
  int64_t bytes() const { return count() * elementBytes(); }
};

struct SharedTile {
  TileLayout layout;
  Val address;

  /// In a ring of such tiles.
  SharedTile slot(Indexer& indexer, Expr number) const;
  SharedTile part(Indexer& indexer, int64_t number) const;
  Access at(Indexer& indexer, Expr position, Expr k) const;
  Val addressOf(Indexer& indexer, Expr position, Expr k) const;
};

}  // namespace ingot::kernel::gpu
