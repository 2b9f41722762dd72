#include "codegen/gpu/shared_tile.hpp"

namespace ingot::kernel::gpu {
namespace {

constexpr int64_t kChunksInLine = TileLayout::kLineBytes / TileLayout::kChunkBytes;
/// Spreads the elements of a column over the banks.
constexpr int64_t kPadding = 4;

}  // namespace

int64_t TileLayout::lineLength() const {
  return swizzled ? kChunksInLine * chunkLength() : (alongDepth ? depth : extent) + kPadding;
}

bool TileLayout::hasAlignedChunks() const { return swizzled || chunkLength() == kPadding; }

int64_t TileLayout::slabs() const { return divideUp(alongDepth ? depth : extent, lineLength()); }

SharedTile SharedTile::slot(Indexer& indexer, Expr number) const {
  return {layout, indexer.advance(address, number * layout.count())};
}

SharedTile SharedTile::part(Indexer& indexer, int64_t number) const {
  SharedTile first = *this;
  first.layout.parts = 1;
  return first.slot(indexer, number);
}

Access SharedTile::at(Indexer& indexer, Expr position, Expr k) const {
  const Expr line = layout.alongDepth ? position : k;
  const Expr along = layout.alongDepth ? k : position;
  const int64_t length = layout.lineLength();
  if (!layout.swizzled) return {.address = address, .offset = line * length + along, .written = true};

  const int64_t chunkLength = layout.chunkLength();
  Expr chunk = floorDiv(mod(along, length), chunkLength);
  if (const Expr key = mod(line, kChunksInLine); key != 0) {
    const Val plain = indexer.integer(chunk);
    chunk = indexer.bind(binary(ScalarOp::Xor, plain, indexer.integer(key)), kChunksInLine);
  }
  const Expr start = (floorDiv(along, length) * layout.lines() + line) * length;
  return {.address = address, .offset = start + chunk * chunkLength + mod(along, chunkLength), .written = true};
}

Val SharedTile::addressOf(Indexer& indexer, Expr position, Expr k) const {
  return indexer.advance(address, at(indexer, position, k).offset);
}

}  // namespace ingot::kernel::gpu
