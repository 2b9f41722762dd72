#include "codegen/gpu/feeder.hpp"

#include "codegen/ir/math.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {

Feeder::Route Feeder::routeFor(const Factor& factor, const TileLayout& layout, Method most) {
  const bool holdsChunks = layout.alongDepth || layout.extent % layout.chunkLength() == 0;
  if (most == kThroughRegisters || !holdsChunks || !factor.isCopyable(layout)) return {layout, kThroughRegisters};
  return {layout, most == kCopyEngine && factor.strided(layout.alongDepth) ? kCopyEngine : kAsync};
}

Feeder::Feeder(GpuContext& context, const Factor& factor, const Route& route)
    : context_(context),
      indexer_(context.indexer()),
      reader_(context, factor),
      layout_(route.layout),
      method_(route.method) {
  if (method_ == kCopyEngine) {
    auto [map, coordinates] = factor.strided(layout_.alongDepth).value();
    map.buffer = context.argumentAt(reader_.locate(0, 0, 1)->address);
    if (map.box.empty()) {
      map.box = {layout_.lineLength(), layout_.lines()};
      if (map.windows.empty()) map.box.resize(map.sizes.size(), 1);
    }
    taps_ = static_cast<int>(map.windows.size());
    mapNumber_ = context.addTensorMap(map);
    coordinates_ = coordinates;
  }
  dealVectors();
}

/// Neighbouring threads follow memory. Where vectors have to be gathered, they take neighbouring positions instead,
/// so that a warp shares its arithmetic on the depth and the windows of a convolution overlap.
void Feeder::dealVectors() {
  const int lanes = method_ == kThroughRegisters ? context_.lanes() : layout_.chunkLength();
  const bool deep = reader_.factor().runs(true, lanes);
  const bool wide = reader_.factor().runs(false, lanes) && layout_.extent % lanes == 0;
  lanesAlongDepth_ = method_ == kThroughRegisters ? deep || !wide : layout_.alongDepth;
  const int64_t positions = layout_.extent / (lanesAlongDepth_ ? 1 : lanes);
  const int64_t steps = layout_.depth / (lanesAlongDepth_ ? lanes : 1);
  // The vectors of one line that neighbours take. More than four would meet in one bank if the tile is their transpose.
  const int64_t together = !lanesAlongDepth_ || !deep ? 1 : layout_.alongDepth ? steps : std::min<int64_t>(steps, 4);
  for (int64_t first = 0; first < positions * steps; first += context_.threads()) {
    const Expr number = first + context_.thread();
    const Index at = unflatten(number, {steps / together, positions, together});
    vectors_.push_back({at[1] * (lanesAlongDepth_ ? 1 : lanes),
                        (at[0] * together + at[2]) * (lanesAlongDepth_ ? lanes : 1), less(number, positions * steps)});
  }
}

void Feeder::start(const SharedTile& tile, Expr position, Expr k, std::optional<Val> signal) {
  if (method_ == kCopyEngine) return copyBoxes(tile, position, k, *signal);
  loaded_.clear();
  const auto runOf = [&](bool acrossLanes, Expr first, Expr extent) {
    return acrossLanes ? context_.runFrom(first, extent) : Run{first, less(first, extent)};
  };
  for (const Vector& vector : vectors_) {
    const Run at = runOf(!lanesAlongDepth_, position + vector.position, reader_.factor().extent());
    const Run step = runOf(lanesAlongDepth_, k + vector.k, reader_.factor().depth());
    const Expr mask = both(at.active, step.active);
    if (method_ == kThroughRegisters) {
      loaded_.push_back(reader_.at(at.position, step.position, both(mask, vector.active)));
      continue;
    }
    // A copy of nothing must be aligned too, and an axis of one element may have any stride.
    const auto along = [](Expr coordinate, Expr size) { return size.bounds().hi <= 1 ? Expr(0) : coordinate; };
    const Factor& factor = reader_.factor();
    const Access from =
        *reader_.locate(along(position + vector.position, factor.extent()), along(k + vector.k, factor.depth()), mask);
    const Vals operands = {tile.addressOf(indexer_, vector.position, vector.k),
                           indexer_.advance(from.address, from.offset), indexer_.boolean(from.mask)};
    indexer_.when(vector.active, [&] { context_.writer().effect(Op::CopyAsync, {}, operands); });
  }
}

void Feeder::finish(const SharedTile& tile) {
  for (size_t n = 0; n < loaded_.size(); ++n) {
    const auto& [position, k, active] = vectors_[n];
    const Expr lane = indexer_.lane();
    const Vals parts = partsOf(loaded_[n]);
    for (int64_t number = 0; number < layout_.parts; ++number) {
      const SharedTile part = tile.part(indexer_, number);
      Access to = lanesAlongDepth_ ? part.at(indexer_, position, k + lane) : part.at(indexer_, position + lane, k);
      to.mask = active;
      store(indexer_, to, parts[number]);
    }
  }
}

Vals Feeder::partsOf(Val value) const {
  const DType type = layout_.type;
  const auto widened = [&](Val x) { return apply(ScalarOp::Cast, {x}, isStorageOnly(type) ? DType::F32 : type); };
  if (layout_.parts == 1 && value.type().element == type) return {value};
  if (halfTypeOf(context_.fused().precision)) return {narrow(widened(value), type)};
  Val rest = layout_.parts == 1 ? widened(value) : widened(value) * layout_.scale();
  Vals parts;
  while (std::ssize(parts) + 1 < layout_.parts) {
    // A Cast would take the pairs in each word apart first.
    const Val bits = convert(reinterpret(parts.emplace_back(narrow(rest, type)), DType::U16), DType::U32);
    rest = rest - reinterpret(bits << 16, DType::F32);
  }
  // The last does not saturate, so an infinity shows in the sums.
  parts.push_back(apply(ScalarOp::Cast, {rest}, type));
  return parts;
}

void Feeder::copyBoxes(const SharedTile& tile, Expr position, Expr k, Val signal) {
  Writer& writer = context_.writer();
  indexer_.when(equal(context_.thread(), 0), [&] {
    writer.effect(Op::ExpectBytes, {}, {signal}, layout_.bytes());
    for (int64_t slab = 0; slab < layout_.slabs(); ++slab) {
      const int64_t along = slab * layout_.lineLength();
      Vals operands = {indexer_.advance(tile.address, along * layout_.lines()), signal};
      for (const Expr coordinate :
           layout_.alongDepth ? coordinates_(position, k + along) : coordinates_(position + along, k)) {
        operands.push_back(convert(indexer_.integer(coordinate), DType::I32));
      }
      writer.effect(Op::CopyTile, {}, operands, mapNumber_, {taps_});
    }
  });
}

}  // namespace ingot::kernel::gpu
