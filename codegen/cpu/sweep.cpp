#include "codegen/cpu/sweep.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel::cpu {
namespace {

std::optional<Reach> reachOf(const Decider& decider, const Dimension& rows, const Reads::Load& access) {
  const Storage storage = decider.fused().storageOf(access.value);
  if (access.value.as<op::Constant>() || storage.capacity || storage.shift != 0 || rows.axes().empty())
    return std::nullopt;
  const Shape sizes = picked(access.value.shape(), storage.order);
  const Index index = picked(access.index, storage.order);
  const Shape shape = rows.shape();
  const Index at = mapped(counting(shape.size()), [&](size_t k) { return Expr::index(rows.axes()[k], shape[k]); });
  // Whether the tensor's slowest axes count just as the slowest axes of the rows do.
  const auto countAlike = [&](size_t tensorAxes, size_t rowAxes) {
    const Axes these = counting(tensorAxes);
    const Axes those = counting(rowAxes);
    return product(picked(sizes, these)) == product(picked(shape, those)) &&
           recombine(flatten(picked(index, these), picked(sizes, these))) ==
               flatten(picked(at, those), picked(shape, those));
  };
  const auto elementBytes = static_cast<int64_t>(byteSize(decider.fused().storedType(access.value)));
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Reach reach{.lineBytes = product(std::span(sizes).subspan(axis + 1)) * elementBytes,
                .linesPerImage = rows.extent(),
                .rowsPerImage = rows.extent(),
                .sampleBytes = decider.sizes().sampleOf(access.value.shape()) * static_cast<double>(elementBytes)};
    if (countAlike(axis + 1, shape.size())) return reach;
    const std::optional<Expr> stride = at.back().isConstant() ? std::nullopt : strideOf(index[axis], at.back());
    if (!stride || !stride->isConstant() || stride->value() <= 0 || !countAlike(axis, shape.size() - 1)) continue;
    reach.linesPerImage = sizes[axis];
    reach.rowsPerImage = shape.back();
    reach.stride = stride->value();
    reach.taps = (index[axis] - *stride * at.back()).bounds();
    constexpr int64_t kFarthestTap = 16;
    if (reach.taps.within({-kFarthestTap, kFarthestTap})) return reach;
  }
  return std::nullopt;
}

}  // namespace

RowSweep sweepOf(const Decider& decider, const Dimension& rows, Expr rowsPerGroup, Expr tasksPerGroup,
                 const std::vector<Reads::Load>& accesses) {
  RowSweep result{{rows.extent(), rowsPerGroup, tasksPerGroup}};
  for (const Reads::Load& access : accesses) {
    const std::optional<Reach> reach = reachOf(decider, rows, access);
    const auto agrees = [&](const Reads::Load& other) {
      return other.value != access.value || other.index == access.index;
    };
    if (reach && std::ranges::all_of(accesses, agrees)) result.reaches.emplace_back(access.value, *reach);
  }
  return result;
}

std::optional<RowSweep> sweepOfProduct(const Decider& decider, const MatrixProduct& product, Expr rowsPerGroup,
                                       Expr tasksPerGroup) {
  if (product.batch.extent() != 1) return std::nullopt;
  std::vector<Reads::Load> accesses = storesOf(decider.group());
  const auto lhs = product.storedLhs(decider);
  if (lhs && std::ranges::count(decider.reads().loads, lhs->value, &Reads::Load::value) == 1)
    accesses.push_back({lhs->value, lhs->index});
  return sweepOf(decider, product.rows, rowsPerGroup, tasksPerGroup, accesses);
}

void noteSweep(Context& context, const RowSweep& rows) {
  Sweep& sweep = context.launch().sweep.emplace(rows.sweep);
  for (const auto& [value, reach] : rows.reaches) sweep.reaches[context.argumentAt(context.addressOf(value))] = reach;
}

}  // namespace ingot::kernel::cpu
