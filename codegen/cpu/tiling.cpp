#include "codegen/cpu/tiling.hpp"

#include <bit>

#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

Expr tileCount(Expr extent, int64_t tileSize) { return max(ceilDiv(extent, tileSize), 1); }

Expr isLast(const Tiling& tiling, Expr block) {
  return tiling.blocks().bounds().hi <= 1 ? 1 : equal(block + 1, tiling.blocks());
}

}  // namespace

int lanesOf(const Problem& problem) {
  const bool wide = !problem.group().anchors.empty() && byteSize(problem.anchor().types[0].dtype) == 8;
  return problem.target().vectorBytes / (wide ? 8 : 4);
}

double Tasks::totalCycles(const Sizes& sizes) const {
  const auto onOneCore = [](const Expr& size) { return substitute(size, threadCount(), 1); };
  return sizes.countOf(mapped(concatenated(counts, {max(cycles, 1)}), onOneCore));
}

Tiling Tiling::oneBlock(Expr extent, int64_t tileSize) { return {extent, tileSize, tileCount(extent, tileSize)}; }

Tiling Tiling::evenBlocks(Expr extent, int64_t tileSize, Expr blockSize) {
  const Expr tiles = tileCount(extent, tileSize);
  return {extent, tileSize, ceilDiv(tiles, max(ceilDiv(tiles, max(floorDiv(blockSize, tileSize), 1)), 1))};
}

Expr Tiling::blocks() const {
  const Expr tiles = tileCount(extent, tileSize);
  return tiles == tilesPerBlock ? 1 : ceilDiv(tiles, tilesPerBlock);
}

Expr Tiling::wholeTilesIn(Expr block) const {
  const Expr whole = floorDiv(extent, tileSize);
  return blocks() == 1 ? whole : min(tilesPerBlock, whole - block * tilesPerBlock);
}

Expr partsFor(Expr tasks, int64_t perThread) { return max(floorDiv(threadCount() * perThread, max(tasks, 1)), 1); }

void forTiles(Indexer& indexer, const Tiling& tiling, Expr block, const std::function<void(const Tile&)>& body,
              bool peelEnds) {
  const int64_t size = tiling.tileSize;
  const Expr blockStart = block * tiling.blockSize();
  const auto visit = [&](Expr first, int64_t count) {
    if (count > tiling.extent.bounds().hi) return;
    const auto position = [&](size_t k) { return indexer.alias(first + static_cast<int64_t>(k), tiling.extent); };
    body({mapped(counting(count), position), first - blockStart});
  };
  const Expr whole = tiling.wholeTilesIn(block);
  const Expr left = mod(tiling.extent, size);
  const int64_t ends = peelEnds && tiling.blocks() == 1 && whole.isConstant() && whole.value() >= 2 ? 1 : 0;
  if (ends != 0) visit(0, size);
  indexer.loop(whole - 2 * ends, [&](Expr tile) { visit(blockStart + (tile + ends) * size, size); });
  if (ends != 0) visit((whole - 1) * size, size);
  if (left == 0) return;
  indexer.when(isLast(tiling, block), [&] {
    if (left.isConstant()) return visit(tiling.extent - left, left.value());
    for (auto count = static_cast<int64_t>(std::bit_floor<uint64_t>(size - 1)); count > 0; count /= 2) {
      const Expr remaining = mod(left, 2 * count);
      indexer.when(lessEqual(count, remaining), [&] { visit(tiling.extent - remaining, count); });
    }
  });
}

Lanes lanesFrom(Indexer& indexer, Expr first, Expr extent, bool mayOverrun) {
  const Expr position = first + indexer.lane();
  return {first, indexer.alias(position, extent), mayOverrun ? less(position, extent) : 1};
}

void forVectors(Indexer& indexer, const Tiling& tiling, Expr block,
                const std::function<void(const std::vector<Lanes>&)>& body) {
  const int64_t lanes = indexer.lanes();
  const int64_t size = tiling.tileSize;
  const auto visit = [&](Expr first, int64_t count, bool mayOverrun) {
    body(mapped(counting(count), [&](size_t k) {
      return lanesFrom(indexer, first + static_cast<int64_t>(k) * lanes, tiling.extent, mayOverrun);
    }));
  };
  indexer.loop(tiling.wholeTilesIn(block),
               [&](Expr tile) { visit(block * tiling.blockSize() + tile * size, size / lanes, false); });
  const Expr left = mod(tiling.extent, size);
  const Expr done = floorDiv(tiling.extent, size) * size;
  if (left == 0) return;
  indexer.when(isLast(tiling, block), [&] {
    if (left.isConstant()) return visit(done, divideUp(left.value(), lanes), true);
    const bool partial = mod(tiling.extent, lanes) != 0;
    indexer.loop(ceilDiv(left, lanes), [&](Expr vector) { visit(done + vector * lanes, 1, partial); });
  });
}

void forEachVector(Indexer& indexer, Expr extent, const std::function<void(const Lanes&)>& body) {
  forVectors(indexer, Tiling::oneBlock(extent, indexer.lanes()), 0,
             [&](const std::vector<Lanes>& vectors) { body(vectors[0]); });
}

void forPanelVectors(Indexer& indexer, Expr first, int64_t vectors, Expr extent,
                     const std::function<void(const PanelVectors&)>& body) {
  const int64_t lanes = indexer.lanes();
  const int64_t width = vectors * lanes;
  const auto whole = [&] {
    PanelVectors all;
    for (int64_t k = 0; k < vectors; ++k) all.emplace_back(k, lanesFrom(indexer, first + k * lanes, extent, false));
    body(all);
  };
  const auto ragged = [&] {
    for (int64_t k = 0; k < vectors; ++k) {
      const Expr start = floorDiv(extent, width) * width + k * lanes;
      indexer.when(less(start, extent), [&] { body({{k, lanesFrom(indexer, start, extent, true)}}); });
    }
  };
  indexer.when(mod(extent, width) == 0 ? 1 : lessEqual(first + width, extent), whole, ragged);
}

}  // namespace ingot::kernel::cpu
