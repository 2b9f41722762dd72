#include "codegen/gpu/factor.hpp"

#include "codegen/gpu/tile_plan.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {

namespace {

/// One that a broadcast may make 0 is not.
bool isSoundStride(const Expr& stride, int64_t elementBytes) {
  const auto hasCondition = [](const Term& term) { return std::ranges::any_of(term.factors, &Atom::isCondition); };
  return stride.bounds().lo >= 0 && stride != 0 && mod(stride * elementBytes, 16) == 0 &&
         std::ranges::none_of(stride.terms(), hasCondition);
}

/// A number that a coordinate stays below.
std::optional<Expr> limitOf(const Atom& coordinate) {
  if (coordinate.kind == AtomKind::Index) return coordinate.operands[0];
  if (coordinate.kind == AtomKind::Mod) return coordinate.operands[1];
  const Atom* const dividend = coordinate.kind == AtomKind::FloorDiv ? coordinate.operands[0].atom() : nullptr;
  const std::optional<Expr> limit = dividend != nullptr ? limitOf(*dividend) : std::nullopt;
  return limit ? std::optional(ceilDiv(*limit, coordinate.operands[1])) : std::nullopt;
}

/// Gives the map an axis for each coordinate that a matrix's origin depends on, and returns those.
std::optional<Index> addAxesOf(const Expr& origin, TensorMap& map) {
  constexpr size_t kMostAxes = 5;
  Index coordinates;
  Expr rest = origin;
  const auto add = [&](const Expr& coordinate, const Expr& size, const Expr& stride) {
    coordinates.push_back(coordinate);
    map.sizes.push_back(size);
    map.strides.push_back(stride * map.elementBytes);
    rest = rest - coordinate * stride;
    return isSoundStride(stride, map.elementBytes) && !stride.hasIndices() && map.sizes.size() <= kMostAxes;
  };
  while (rest.hasIndices()) {
    const Term term = *std::ranges::find_if(rest.terms(), [](const Term& each) { return Expr::of(each).hasIndices(); });
    const Atom* const moving =
        *std::ranges::find_if(term.factors, [](const Atom* x) { return Expr::of(x).hasIndices(); });
    std::vector<Term> stride;
    for (Term each : rest.terms()) {
      if (std::erase(each.factors, moving) == 1) stride.push_back(std::move(each));
    }
    const std::optional<Expr> limit = limitOf(*moving);
    if (!limit || !add(Expr::of(moving), *limit, Expr::sum(std::move(stride), 0))) return std::nullopt;
  }
  return rest == 0 || add(1, 2, Expr(rest)) ? std::optional(coordinates) : std::nullopt;
}

}  // namespace

Factor::Factor(const Problem& problem, Value value, Expr extent, Expr depth, Indexing index)
    : problem_(&problem), value_(value), extent_(extent), depth_(depth), index_(std::move(index)) {}

Factor Factor::packedAs(const Panels& panels, Expr batch) const {
  const Packing& packing = panels.packing;
  Factor factor = *this;
  Expr& cut = panels.alongDepth ? factor.depth_ : factor.extent_;
  const Expr count = ceilDiv(cut, packing.panelWidth);
  cut = count * packing.panelWidth;
  factor.packed_ = {panels, batch, {product(packing.batch), count, product(packing.rows), packing.panelWidth}};
  return factor;
}

Factor Factor::withWindows(Strided windows) const {
  Factor factor = *this;
  factor.ownMap_ = std::move(windows);
  return factor;
}

// Line 8j + 2t + e of a tile, which is column e of thread t in block j, is line 8t + 2j + e of the panel.
Factor Factor::inOrderOfSums(int64_t tileExtent) const {
  const Shape& shape = packed_->shape;
  const auto size = static_cast<int64_t>(byteSize(packed_->panels.packing.element));
  const Expr line = shape[3] * size;
  const Expr runs = floorDiv(shape[2], kColumnsOfQuad);
  const TensorMap map{.elementBytes = size,
                      .sizes = {shape[3], 2, 4, 4, shape[0] * shape[1] * runs},
                      .strides = {line, line * 8, line * 2, line * kColumnsOfQuad},
                      .box = {shape[3].value(), 2, 4, 4, tileExtent / kColumnsOfQuad}};
  Factor factor = *this;
  factor.ownMap_ = {map, [packed = *packed_, runs](Expr position, Expr k) {
                      const Index at = packed.coordinates(position, k);
                      return Index{at[3], 0, 0, 0,
                                   (at[0] * packed.shape[1] + at[1]) * runs + floorDiv(at[2], kColumnsOfQuad)};
                    }};
  return factor;
}

Factor Factor::unscaled(double& scale) const {
  Factor factor = *this;
  for (Value& value = factor.value_; !problem_->fused().isLoaded(value, problem_->group());) {
    const auto* view = value.as<op::View>();
    const std::optional<Scaling> scaling = scalingOf(value);
    if (view != nullptr && view->mask == 1) {
      factor.index_ = [view, outer = factor.index_](Expr at, Expr k) {
        return substituteIndices(view->index, outer(at, k));
      };
    } else if (scaling) {
      scale *= scaling->factor;
    } else if (!isWidening(value)) {
      break;
    }
    value = scaling ? scaling->input : value.input(0);
  }
  return factor;
}

Index Factor::Packed::coordinates(Expr position, Expr k) const {
  const Expr cut = panels.alongDepth ? k : position;
  return {batch, floorDiv(cut, shape.back()), panels.alongDepth ? position : k, mod(cut, shape.back())};
}

std::optional<Factor::Place> Factor::placeOf(Expr position, Expr k, Expr mask) const {
  if (packed_)
    return Place{{}, packed_->panels.packing.element, flatten(packed_->coordinates(position, k), packed_->shape), mask};
  const auto found = traceToMemory(*problem_, value_, index_(position, k), mask);
  if (!found) return std::nullopt;
  const auto& [stored, index, inside] = *found;
  return Place{stored, problem_->fused().storedType(stored), problem_->offsetOf(stored, index), inside};
}

std::pair<Expr, Expr> Factor::anyVector(bool alongDepth, int lanes, Expr lane) const {
  const Expr along = Expr::index(0, ceilDiv(alongDepth ? depth_ : extent_, lanes)) * lanes + lane;
  const Expr other = Expr::index(1, alongDepth ? extent_ : depth_);
  return alongDepth ? std::pair(other, along) : std::pair(along, other);
}

bool Factor::runs(bool alongDepth, int lanes) const {
  if (packed_) return packed_->panels.alongDepth == alongDepth;
  const Expr lane = Expr::index(2, lanes);
  const auto [position, k] = anyVector(alongDepth, lanes, lane);
  std::optional<Source> source = sourceOf(*problem_, value_, index_(position, k));
  if (!source) source = sourceOf(*problem_, value_, index_(position, k), Memory::Constants);
  return source && strideOf(source->offset, lane) == Expr(1);
}

bool Factor::isCopyable(const TileLayout& tile) const {
  if (!tile.hasAlignedChunks()) return false;
  const int lanes = tile.chunkLength();
  const Expr lane = Expr::index(2, lanes);
  const auto [position, k] = anyVector(tile.alongDepth, lanes, lane);
  const std::optional<Place> place = placeOf(position, k, 1);
  return place && place->type == tile.type && mod(tile.alongDepth ? depth_ : extent_, lanes) == 0 &&
         !place->mask.mentions(lane) && strideOf(place->offset, lane) == Expr(1) &&
         mod(place->offset - lane, lanes) == 0;
}

std::optional<Factor::Strided> Factor::strided(bool alongDepth) const {
  if (ownMap_ && alongDepth) return ownMap_;
  const auto [position, k] = anyVector(alongDepth, 1, 0);
  const std::optional<Place> place = placeOf(position, k, 1);
  if (!place) return std::nullopt;
  const auto size = static_cast<int64_t>(byteSize(place->type));
  TensorMap map{.elementBytes = size};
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
  const std::optional<Expr> stride = element[1].isConstant() ? map.sizes[0] : strideOf(place->offset, element[1]);
  if (!stride || stride->hasIndices() || place->mask != 1 || !isSoundStride(*stride, size)) return std::nullopt;
  const Expr origin = place->offset - element[0] - element[1] * *stride;
  const auto isOwn = [](const Atom* index) { return index->kind == AtomKind::Index && index->number < kOwnIndices; };
  if (std::ranges::any_of(origin.variables(), isOwn)) return std::nullopt;
  map.strides = {*stride * size};
  const std::optional<Index> outer = addAxesOf(origin, map);
  if (!outer) return std::nullopt;
  return Strided{map, [=](Expr at, Expr step) { return concatenated(innerFirst(at, step), *outer); }};
}

FactorReader::FactorReader(Context& context, Factor factor) : context_(context), factor_(std::move(factor)) {
  if (factor_.packed_) panels_ = context.addressOf(factor_.packed_->panels.packing);
}

std::optional<Access> FactorReader::locate(Expr position, Expr k, Expr mask) const {
  const std::optional<Factor::Place> place = factor_.placeOf(position, k, mask);
  if (!place) return std::nullopt;
  return Access{place->stored ? context_.addressOf(*place->stored) : panels_, place->offset, place->mask};
}

Val FactorReader::at(Expr position, Expr k, Expr mask) const {
  Indexer& indexer = context_.indexer();
  const std::optional<Access> access = locate(position, k, mask);
  const Val element =
      access ? load(indexer, *access) : Elements(context_, {}).at(factor_.value_, factor_.index_(position, k), mask);
  if (access) mask = access->mask;
  const bool loadsZeros = access && (!indexer.varies(mask) || indexer.laneStride(access->offset) == Expr(1));
  return loadsZeros || mask == 1 ? element : select(indexer.boolean(mask), element, element.like(0));
}

}  // namespace ingot::kernel::gpu
