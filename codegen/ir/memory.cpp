#include "codegen/ir/memory.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel {
namespace {

Expr inFirstLane(const Indexer& indexer, Expr a) { return indexer.lanes() == 1 ? a : substitute(a, indexer.lane(), 0); }

int64_t alignmentFlag(Indexer& indexer, const Access& access, int count) {
  if (!indexer.writer().target().needsAlignedVectors || count == 1) return 0;
  const int64_t perPiece = 16 / static_cast<int64_t>(byteSize(access.address.type().element));
  return mod(inFirstLane(indexer, access.offset), std::min<int64_t>(count, perPiece)) == 0 ? kAligned : 0;
}

Val read(const Access& access, Op op, int lanes, const Vals& operands, int64_t flags = 0) {
  Writer& writer = *access.address.writer;
  const Type type{access.address.type().element, lanes};
  return access.written ? writer.effect(op, type, operands, flags) : writer.read(op, type, operands, flags);
}

Vals withMask(Indexer& indexer, Vals operands, Expr mask) {
  if (mask != 1) operands.push_back(splat(indexer.boolean(mask), indexer.lanes()));
  return operands;
}

Val firstLaneAddress(Indexer& indexer, const Access& access) {
  return indexer.advance(access.address, inFirstLane(indexer, access.offset));
}

/// The first lane's address if the condition holds, and otherwise that of zeros. Loops that do not affect the condition
/// step from whichever was chosen, so that a padded window costs one test for a whole run of channels.
Val addressUnder(Indexer& indexer, const Access& access, Val condition, int count) {
  constexpr int64_t kLongestRun = 1 << 16;
  const Expr offset = inFirstLane(indexer, access.offset);
  Expr run = 0;
  for (const Term& term : offset.terms()) {
    const Expr step = Expr::of(term);
    if (indexer.changesUnder(step, condition) && step.bounds().within({0, kLongestRun})) run = run + step;
  }
  const Val start = indexer.advance(access.address, offset - run);
  return indexer.advance(addressOrZeros(condition, start, run.bounds().hi + count), run);
}

Val loadContiguous(Indexer& indexer, const Access& access) {
  if (!indexer.varies(access.mask)) return loadRun(indexer, access, indexer.lanes());
  return read(access, Op::Load, indexer.lanes(), withMask(indexer, {firstLaneAddress(indexer, access)}, access.mask));
}

/// The address and the offsets from it, of which only the latter differ between lanes.
Vals scatteredPlaces(Indexer& indexer, const Access& access) {
  Expr varying = 0;
  for (const Term& term : access.offset.terms()) {
    if (indexer.varies(Expr::of(term))) varying = varying + Expr::of(term);
  }
  const Val offsets = splat(indexer.integer(varying), indexer.lanes());
  return {indexer.advance(access.address, access.offset - varying),
          varying.bounds().within({INT32_MIN, INT32_MAX}) ? convert(offsets, DType::I32) : offsets};
}

Val loadScattered(Indexer& indexer, const Access& access) {
  return read(access, Op::Gather, indexer.lanes(), withMask(indexer, scatteredPlaces(indexer, access), access.mask));
}

/// Whole vectors and shuffles cost a core far less than a gather. The last one ends with the last lane's element.
Val loadStrided(Indexer& indexer, const Access& access, int stride) {
  const int lanes = indexer.lanes();
  const int span = ((lanes - 1) * stride) + 1;
  Val all;
  for (int done = 0; done < span; done += lanes) {
    const int start = std::min(done, span - lanes);
    const Val run = loadRun(
        indexer, {access.address, inFirstLane(indexer, access.offset) + start, access.mask, access.written}, lanes);
    std::vector<int> pattern(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int place = (lane * stride) - start;
      pattern[lane] = place >= 0 && place < lanes ? lanes + place : lane;
    }
    all = indexer.writer().shuffle(done == 0 ? run : all, run, pattern);
  }
  return all;
}

/// A scatter takes as long however few of its lanes are on. Says whether they were few enough to store one by one.
bool storeFewLanes(Indexer& indexer, const Access& access, Val value) {
  constexpr size_t kMostLanes = 4;
  if (indexer.writer().target().hasWorkGroups || !indexer.varies(access.mask)) return false;
  const Expr mask = indexer.expanded(access.mask);
  const auto inLane = [&](Expr a, int lane) { return substitute(a, indexer.lane(), lane); };
  std::vector<int> lanes;
  for (int lane = 0; lane < indexer.lanes(); ++lane) {
    if (inLane(mask, lane) != 0) lanes.push_back(lane);
    if (lanes.size() > kMostLanes || lanes.size() * 2 > static_cast<size_t>(indexer.lanes())) return false;
  }
  // A coordinate that comes from a tensor differs between lanes without naming them.
  const auto varies = [&](int lane) {
    return indexer.varies(inLane(mask, lane)) || indexer.varies(inLane(access.offset, lane));
  };
  if (std::ranges::any_of(lanes, varies)) return false;
  for (const int lane : lanes)
    storeRun(indexer, {access.address, inLane(access.offset, lane), inLane(mask, lane)}, laneOf(value, lane));
  return true;
}

/// A bound that falls between two vectors holds for all lanes or for none, and so keeps an access whole.
Expr forWholeVectors(Indexer& indexer, Expr mask) {
  if (!indexer.writer().target().needsAlignedVectors || !indexer.varies(mask)) return mask;
  return product(mapped(conjuncts(mask), [&](Expr part) {
    if (part.atom() == nullptr || part.atom()->kind != AtomKind::NonNegative || !indexer.varies(part)) return part;
    const Expr vectors = floorDiv(part.atom()->operands[0], indexer.lanes());
    return indexer.varies(vectors) ? part : lessEqual(0, vectors);
  }));
}

Access simplified(Indexer& indexer, const Access& access) {
  return {access.address, indexer.expanded(access.offset), forWholeVectors(indexer, indexer.unsettled(access.mask)),
          access.written};
}

}  // namespace

Val addressOrZeros(Val condition, Val address, int64_t count) {
  Writer& writer = *address.writer;
  const Type type = address.type();
  const Val zeros = writer.pure(Op::Zeros, type, {}, count * static_cast<int64_t>(byteSize(type.element)));
  return writer.pure(Op::Either, type, {condition, address, zeros});
}

void prefetch(Indexer& indexer, const Access& access) {
  const Expr offset = inFirstLane(indexer, indexer.expanded(access.offset));
  if (!indexer.varies(offset)) indexer.writer().effect(Op::Prefetch, {}, {indexer.advance(access.address, offset)}, 2);
}

Val loadRun(Indexer& indexer, const Access& given, int count) {
  const Access access = simplified(indexer, given);
  const int64_t flags = alignmentFlag(indexer, access, count);
  if (access.mask == 1) return read(access, Op::Load, count, {firstLaneAddress(indexer, access)}, flags);
  const Val condition = any(indexer.boolean(access.mask));
  if (!indexer.writer().target().predicatesLoads)
    return read(access, Op::Load, count, {addressUnder(indexer, access, condition, count)});
  return read(access, Op::Load, count, {firstLaneAddress(indexer, access), condition}, flags);
}

void storeRun(Indexer& indexer, const Access& access, Val value) {
  const Val address = firstLaneAddress(indexer, access);
  const int64_t flags = alignmentFlag(indexer, access, value.type().lanes);
  indexer.when(access.mask, [&] { indexer.writer().effect(Op::Store, value.type(), {address, value}, flags); });
}

Val load(Indexer& indexer, const Access& given) {
  const Access access = simplified(indexer, given);
  if (access.mask == 0) return access.address.like(0);
  const std::optional<Expr> stride = indexer.laneStride(access.offset);
  if (stride == Expr(0)) return loadRun(indexer, access, 1);
  if (stride == Expr(1)) return loadContiguous(indexer, access);
  constexpr int64_t kWidestStride = 4;
  const bool isShortStride = stride && stride->isConstant() && stride->bounds().within({2, kWidestStride});
  if (isShortStride && !indexer.varies(access.mask) && !indexer.writer().target().hasWorkGroups)
    return loadStrided(indexer, access, static_cast<int>(stride->value()));
  // A branch would keep a GPU's thread from having many pairs on their way at once.
  const bool isPairOnGpu = indexer.writer().target().hasWorkGroups && indexer.lanes() == 2;
  if (!stride || !stride->bounds().within({0, 1}) || isPairOnGpu) return loadScattered(indexer, access);

  // A size that may be 1 broadcasts by a stride of 0 or 1.
  Writer& writer = indexer.writer();
  const Val loaded = writer.variable(splat(access.address.like(0), indexer.lanes()));
  indexer.when(
      equal(*stride, 1), [&] { writer.set(loaded, loadContiguous(indexer, access)); },
      [&] { writer.set(loaded, loadRun(indexer, access, 1)); });
  return writer.get(loaded);
}

void store(Indexer& indexer, const Access& given, Val value) {
  const Access access = simplified(indexer, given);
  Writer& writer = indexer.writer();
  const bool allOrNone = !indexer.varies(access.mask);
  if (allOrNone && !value.isVector() && !indexer.varies(access.offset)) return storeRun(indexer, access, value);
  const bool contiguous = indexer.laneStride(access.offset) == Expr(1);
  if (allOrNone && contiguous && writer.target().needsAlignedVectors)
    return storeRun(indexer, access, splat(value, indexer.lanes()));
  if (!contiguous && storeFewLanes(indexer, access, splat(value, indexer.lanes()))) return;
  Vals operands = contiguous ? Vals{firstLaneAddress(indexer, access)} : scatteredPlaces(indexer, access);
  operands.push_back(splat(value, indexer.lanes()));
  writer.effect(contiguous ? Op::Store : Op::Scatter, operands.back().type(), withMask(indexer, operands, access.mask));
}

}  // namespace ingot::kernel
