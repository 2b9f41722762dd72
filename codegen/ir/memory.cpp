#include "codegen/ir/memory.hpp"

namespace ingot::kernel {
namespace {

Val read(const Access& access, Op op, int lanes, const Vals& operands) {
  Writer& writer = *access.address.writer;
  const Type type{access.address.type().element, lanes};
  return access.written ? writer.effect(op, type, operands) : writer.read(op, type, operands);
}

Vals withMask(Indexer& indexer, Vals operands, Expr mask) {
  if (mask != 1) operands.push_back(splat(indexer.boolean(mask), indexer.lanes()));
  return operands;
}

Val firstLaneAddress(Indexer& indexer, const Access& access) {
  return indexer.advance(access.address, substitute(access.offset, indexer.lane(), 0));
}

/// The first lane's address if the condition holds, and otherwise that of zeros. Loops that do not affect the condition
/// step from whichever was chosen, so that a padded window costs one test for a whole run of channels.
Val addressUnder(Indexer& indexer, const Access& access, Val condition, int count) {
  constexpr int64_t kLongestRun = 1 << 16;
  const Expr offset = substitute(access.offset, indexer.lane(), 0);
  Expr run = 0;
  for (const Term& term : offset.terms()) {
    const Expr step = Expr::of(term);
    if (indexer.changesUnder(step, condition) && step.bounds().within({0, kLongestRun})) run = run + step;
  }
  const Val start = indexer.advance(access.address, offset - run);
  return indexer.advance(addressOrZeros(condition, start, run.bounds().hi + count), run);
}

/// Loads `count` neighbours, all or none.
Val loadWhole(Indexer& indexer, const Access& access, int count) {
  const Val address = access.mask == 1 ? firstLaneAddress(indexer, access)
                                       : addressUnder(indexer, access, any(indexer.boolean(access.mask)), count);
  return read(access, Op::Load, count, {address});
}

Val loadContiguous(Indexer& indexer, const Access& access) {
  if (!indexer.varies(access.mask)) return loadWhole(indexer, access, indexer.lanes());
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

Access simplified(Indexer& indexer, const Access& access) {
  return {access.address, indexer.expanded(access.offset), indexer.unsettled(access.mask), access.written};
}

}  // namespace

Val addressOrZeros(Val condition, Val address, int64_t count) {
  Writer& writer = *address.writer;
  const Type type = address.type();
  const Val zeros = writer.pure(Op::Zeros, type, {}, count * static_cast<int64_t>(byteSize(type.element)));
  return writer.pure(Op::Either, type, {condition, address, zeros});
}

Val load(Indexer& indexer, const Access& given) {
  const Access access = simplified(indexer, given);
  if (access.mask == 0) return access.address.like(0);
  const std::optional<Expr> stride = indexer.laneStride(access.offset);
  if (stride == Expr(0)) return loadWhole(indexer, access, 1);
  if (stride == Expr(1)) return loadContiguous(indexer, access);
  if (!stride || !stride->bounds().within({0, 1})) return loadScattered(indexer, access);

  // A size that may be 1 broadcasts by a stride of 0 or 1.
  Writer& writer = indexer.writer();
  const Val loaded = writer.variable(splat(access.address.like(0), indexer.lanes()));
  indexer.when(
      equal(*stride, 1), [&] { writer.set(loaded, loadContiguous(indexer, access)); },
      [&] { writer.set(loaded, loadWhole(indexer, access, 1)); });
  return writer.get(loaded);
}

void store(Indexer& indexer, const Access& given, Val value) {
  const Access access = simplified(indexer, given);
  Writer& writer = indexer.writer();
  if (!value.isVector() && !indexer.varies(access.offset) && !indexer.varies(access.mask)) {
    const Val address = indexer.advance(access.address, access.offset);
    return indexer.when(access.mask, [&] { writer.effect(Op::Store, value.type(), {address, value}); });
  }
  const bool contiguous = indexer.laneStride(access.offset) == Expr(1);
  Vals operands = contiguous ? Vals{firstLaneAddress(indexer, access)} : scatteredPlaces(indexer, access);
  operands.push_back(splat(value, indexer.lanes()));
  writer.effect(contiguous ? Op::Store : Op::Scatter, operands.back().type(), withMask(indexer, operands, access.mask));
}

}  // namespace ingot::kernel
