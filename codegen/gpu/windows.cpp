#include "codegen/gpu/windows.hpp"

#include "compiler/support/sequences.hpp"

namespace ingot::kernel::gpu {
namespace {

/// One axis of the image. Its coordinate is `start + tap`, each over the product's domain.
struct Axis {
  Expr size;
  Expr start;
  Expr tap;
  /// Of the windows along it.
  Expr count = 1;
  int64_t step = 1;

  bool isWhole() const { return tap == 0 && step == 1 && start.constantTerm() == 0 && count == size; }
};

/// Takes the next of the product's `rows` if the coordinate moves with that.
std::optional<Axis> axisOf(Expr size, Expr coordinate, std::span<const Expr>& rows) {
  Axis axis{size, coordinate.constantTerm()};
  if (!rows.empty() && coordinate.mentions(rows[0])) {
    const std::optional<Expr> step = strideOf(coordinate, rows[0]);
    if (!step || !step->isConstant() || !Interval{1, 8}.contains(step->value())) return std::nullopt;
    axis = {size, axis.start + rows[0] * *step, 0, rows[0].atom()->operands[0], step->value()};
    rows = rows.subspan(1);
  }
  axis.tap = coordinate - axis.start;
  return axis;
}

/// Only corners that leave an empty image no windows are tried, since a map of such an image could not have them.
std::optional<int64_t> upperCornerOf(const Axis& axis, int64_t reach) {
  const int64_t lower = axis.start.constantTerm();
  for (int64_t upper = lower; upper >= std::max(-reach, lower - 64); --upper) {
    const Expr count = floorDiv(axis.size + upper - lower - 1, axis.step) + 1;
    if (axis.count == count || axis.count == max(count, 0)) return upper;
  }
  return std::nullopt;
}

/// From the batch to the innermost side, if the rows run through them in that order.
std::optional<std::vector<Axis>> axesOf(const StoredElement& image, const Axes& order, const MatrixProduct& product) {
  const Index at = anyIndex(product.domain);
  const Exprs moving = filtered(picked(at, product.rows.axes()), std::not_fn(&Expr::isConstant));
  std::span<const Expr> rows = moving;
  std::vector<Axis> axes;
  for (const size_t k : std::span(order).first(order.size() - 1)) {
    const std::optional<Axis> axis = axisOf(image.value.shape()[k], image.index[k], rows);
    const auto isSummed = [&](const Atom* x) {
      return x->kind == AtomKind::Index && x->number >= product.node->types[0].shape.size();
    };
    if (!axis || !std::ranges::all_of(axis->tap.variables(), isSummed)) return std::nullopt;
    axes.push_back(*axis);
  }
  if (axes.size() < 2 || !axes[0].isWhole()) axes.insert(axes.begin(), {1, 0, 0});
  return rows.empty() ? std::optional(axes) : std::nullopt;
}

/// Whether all that it masks lies outside the image, where the engine reads zeros.
bool masksOnlyPadding(const StoredElement& image) {
  Exprs inside;
  for (size_t k = 0; k < image.index.size(); ++k) {
    inside.push_back(lessEqual(0, image.index[k]));
    inside.push_back(less(image.index[k], image.value.shape()[k]));
  }
  return image.mask == 1 ||
         std::ranges::all_of(conjuncts(image.mask), [&](const Expr& part) { return contains(inside, part); });
}

}  // namespace

std::optional<Factor::Strided> windowsOf(const Problem& problem, const MatrixProduct& product) {
  const std::optional<StoredElement> image = product.storedLhs(problem);
  if (!image || product.batch.extent() != 1 || product.sum().axes().empty() || image->value.as<op::Constant>())
    return std::nullopt;
  const Storage storage = problem.fused().storageOf(image->value);
  const Axes order =
      filtered(storage.order, [&](size_t k) { return image->value.shape()[k] != 1 || image->index[k] != 0; });
  const auto size = static_cast<int64_t>(byteSize(problem.fused().storedType(image->value)));
  const Expr channel = anyIndex(product.domain)[product.sum().axes().back()];
  const Expr channels = product.domain[product.sum().axes().back()];
  if (storage.capacity || storage.shift != 0 || order.size() < 2 || image->index[order.back()] != channel ||
      image->value.shape()[order.back()] != channels || mod(channels * size, TileLayout::kLineBytes) != 0 ||
      !masksOnlyPadding(*image)) {
    return std::nullopt;
  }
  const std::optional<std::vector<Axis>> axes = axesOf(*image, order, product);
  if (!axes || axes->size() > 4) return std::nullopt;
  // A corner and a tap have fewer bits where there are more sides.
  const int64_t reach = std::array{1 << 15, 1 << 7, 1 << 4}[axes->size() - 2];
  TensorMap map{.elementBytes = size, .sizes = {channels}};
  Index starts = {channel};
  Index taps;
  for (size_t k = axes->size(); k-- > 0;) {
    const Axis& axis = (*axes)[k];
    map.strides.push_back(ingot::product(map.sizes) * size);
    map.sizes.push_back(axis.size);
    starts.push_back(axis.start);
    if (k == 0) break;
    const std::optional<int64_t> upper = upperCornerOf(axis, reach);
    if (!upper || axis.start.constantTerm() >= reach || axis.tap.mentions(channel) ||
        !axis.tap.bounds().within({0, reach}))
      return std::nullopt;
    map.windows.push_back({axis.start.constantTerm(), *upper, axis.step});
    taps.push_back(axis.tap);
  }
  const auto coordinates = [=, rows = product.rows, sum = product.sum()](Expr row, Expr k) {
    // Past the end of the sum it reads past the last channel, and so zeros.
    const Expr exists = less(k, sum.extent());
    Index all = substituteIndices(concatenated(starts, taps), (rows.at(row) + sum.at(k)).position);
    all[0] = select(exists, all[0], channels);
    for (Expr& tap : std::span(all).last(taps.size())) tap = select(exists, tap, 0);
    return all;
  };
  return Factor::Strided{map, coordinates};
}

}  // namespace ingot::kernel::gpu
