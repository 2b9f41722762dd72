#include "codegen/gpu/factor.hpp"

#include <ranges>

#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

/// Where the code lies that an element of decoded weights comes from.
std::optional<Source> codeOf(Value value, Index index) {
  for (; value.as<op::View>() || value.as<op::Map>(); value = value.input(0)) {
    if (const auto* view = value.as<op::View>()) index = substituteIndices(view->index, index);
  }
  return value.as<op::Constant>() ? std::optional(Source{flatten(index, value.shape())}) : std::nullopt;
}

}  // namespace

Factor::Factor(GpuContext& context, Value value, Expr extent, Expr depth, Indexing index)
    : context_(context), value_(value), extent_(extent), depth_(depth), index_(std::move(index)) {}

void Factor::usePacking(const Packing& packing, Expr batch, bool alongDepth) {
  Expr& cut = alongDepth ? depth_ : extent_;
  const Expr panels = ceilDiv(cut, packing.panelWidth);
  cut = panels * packing.panelWidth;
  packed_ = {context_.addressOf(packing),
             batch,
             alongDepth,
             {product(packing.batch), panels, product(packing.rows), packing.panelWidth}};
}

Index Factor::Packed::coordinates(Expr position, Expr k) const {
  const Expr cut = alongDepth ? k : position;
  return {batch, floorDiv(cut, shape.back()), alongDepth ? position : k, mod(cut, shape.back())};
}

std::optional<Access> Factor::locate(Expr position, Expr k, Expr mask) const {
  if (packed_) return Access{packed_->address, flatten(packed_->coordinates(position, k), packed_->shape), mask};
  const auto found = traceToMemory(context_, value_, index_(position, k), mask);
  if (!found) return std::nullopt;
  const auto& [stored, index, inside] = *found;
  return context_.locate(stored, index, inside);
}

Val Factor::at(Expr position, Expr k, Expr mask) const {
  Indexer& indexer = context_.indexer();
  const std::optional<Access> access = locate(position, k, mask);
  const Val element = access ? load(indexer, *access) : Elements(context_, {}).at(value_, index_(position, k), mask);
  if (access) mask = access->mask;
  const bool loadsZeros = access && (!indexer.varies(mask) || indexer.laneStride(access->offset) == Expr(1));
  return loadsZeros || mask == 1 ? element : select(indexer.boolean(mask), element, element.like(0));
}

std::pair<Expr, Expr> Factor::anyVector(bool alongDepth, int lanes, Expr lane) const {
  const Expr along = Expr::index(0, ceilDiv(alongDepth ? depth_ : extent_, lanes)) * lanes + lane;
  const Expr other = Expr::index(1, alongDepth ? extent_ : depth_);
  return alongDepth ? std::pair(other, along) : std::pair(along, other);
}

bool Factor::runs(bool alongDepth, int lanes) const {
  if (packed_) return packed_->alongDepth == alongDepth;
  const Expr lane = Expr::index(2, lanes);
  const auto [position, k] = anyVector(alongDepth, lanes, lane);
  const Index index = index_(position, k);
  const auto found = traceToMemory(context_, value_, index, 1);
  std::optional<Source> source =
      found ? Source{context_.offsetOf(found->value, found->index)} : sourceOf(context_, value_, index);
  if (!source) source = codeOf(value_, index);
  return source && strideOf(source->offset, lane) == Expr(1);
}

bool Factor::isCopyable(const TileLayout& tile) const {
  const int lanes = tile.chunkLength();
  // Other lines are padded by a vector, which keeps only chunks of that size aligned.
  if (!tile.swizzled && lanes != context_.lanes()) return false;
  const Expr lane = Expr::index(2, lanes);
  const auto [position, k] = anyVector(tile.alongDepth, lanes, lane);
  const std::optional<Access> access = locate(position, k, 1);
  return access && access->address.type().element == tile.type && mod(tile.alongDepth ? depth_ : extent_, lanes) == 0 &&
         !access->mask.mentions(lane) && strideOf(access->offset, lane) == Expr(1) &&
         mod(access->offset - lane, lanes) == 0;
}

std::optional<Factor::Strided> Factor::strided(bool alongDepth) const {
  const auto [position, k] = anyVector(alongDepth, 1, 0);
  const Access access = *locate(position, k, 1);
  const auto size = static_cast<int64_t>(byteSize(access.address.type().element));
  TensorMap map{static_cast<size_t>(context_.writer()[access.address].immediate), size};
  if (packed_) {
    map.sizes = {packed_->shape.rbegin(), packed_->shape.rend()};
    for (size_t axis = 1; axis < map.sizes.size(); ++axis)
      map.strides.push_back(product(std::span(map.sizes).first(axis)) * size);
    return Strided{map, [packed = *packed_](Expr at, Expr step) {
                     const Index coordinates = packed.coordinates(at, step);
                     return Index(coordinates.rbegin(), coordinates.rend());
                   }};
  }
  const Indexing innerFirst = [alongDepth](Expr at, Expr step) {
    return alongDepth ? Index{step, at} : Index{at, step};
  };
  const Index element = innerFirst(position, k);
  map.sizes = innerFirst(extent_, depth_);
  const std::optional<Expr> stride = element[1].isConstant() ? map.sizes[0] : strideOf(access.offset, element[1]);
  if (!stride || stride->hasIndices() || access.mask != 1 || access.offset != element[0] + element[1] * *stride ||
      !provably(lessEqual(map.sizes[0], *stride))) {
    return std::nullopt;
  }
  map.strides = {*stride * size};
  return Strided{map, innerFirst};
}

}  // namespace ingot::kernel::gpu
