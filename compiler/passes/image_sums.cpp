#include "compiler/graph/queries.hpp"
#include "compiler/graph/rewriter.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

constexpr size_t kRankOfImages = 4;

bool isReshape(Value value) {
  const auto* view = value.as<op::View>();
  return view != nullptr && view->mask == 1 &&
         flatten(view->index, value.input(0).shape()) == flatten(anyIndex(value.shape()), value.shape()) &&
         product(value.shape()) == product(value.input(0).shape());
}

/// The shape of the images that `rows` is, or that it is reshaped from as group normalisation does.
std::optional<Shape> shapeOfImages(Value rows, const Axes& axes) {
  if (isReshape(rows)) return rows.input(0).shape();
  if (!rows.as<op::View>()) return axes.size() >= 2 ? std::optional(rows.shape()) : std::nullopt;
  // A convolution gives [images, height, width, groups, channels], and its own view has merged with the reshape.
  const Value source = rows.input(0);
  const Shape& sizes = source.shape();
  if (!source.as<op::Contract>() || source.rank() != kRankOfImages + 1 || product(sizes) != product(rows.shape()))
    return std::nullopt;
  return Shape{sizes[0], sizes[3] * sizes[4], sizes[1], sizes[2]};
}

bool isWorthTwoStages(Value rows, const Axes& axes, const Shape& shape, ImageSums which) {
  constexpr double kFewestElements = 2048;
  constexpr double kShortestLine = 8;
  if (axes != counting(rows.rank() - axes.size(), rows.rank())) return false;
  if (shape.size() < kRankOfImages || rows.shape().back() == 0) return false;
  const Expr count = product(picked(rows.shape(), axes));
  const Expr plane = shape.back() * shape[shape.size() - 2];
  // Even a small group of channels is no run in memory, so one stage could not read it well.
  const bool isOfGroups = count != plane && rows.as<op::View>();
  const double fewest = isOfGroups ? kFewestElements / 8 : kFewestElements;
  const bool isLarge = typicalCount({count}) >= fewest && typicalCount({shape.back()}) >= kShortestLine &&
                       typicalCount({shape[shape.size() - 2]}) >= kShortestLine;
  // A whole image is a run, and short lines would only add work.
  const bool isOneRun = count == plane * shape[shape.size() - 3] && shape.back().bounds().hi < 7;
  const bool isWorthIt = which == ImageSums::Large ? isLarge : isOfGroups && !isOneRun;
  return isWorthIt && exactQuotient(count, plane) && exactQuotient(rows.shape().back(), shape.back());
}

/// Whether it follows from a sum of `x`, as a mean does. An infinity in x then makes a NaN with two stages as with one.
bool isMeanOf(Value centre, Value x) {
  while (centre.as<op::View>() || isMap(centre, ScalarOp::Div) || isMap(centre, ScalarOp::Mul))
    centre = centre.input(0);
  return centre.as<op::Reduce>() && centre.as<op::Reduce>()->combine == ScalarOp::Add && centre.input(0) == x;
}

/// The x and the centre of `(x - centre)^2`, where the centre is x's mean and the same along these axes.
std::optional<std::pair<Value, Value>> deviationOf(Value squares, const Axes& axes) {
  if (!isMap(squares, ScalarOp::Mul) || squares.input(0) != squares.input(1) || !isMap(squares.input(0), ScalarOp::Sub))
    return std::nullopt;
  const Value centre = squares.input(0).input(1);
  if (!isMeanOf(centre, squares.input(0).input(0))) return std::nullopt;
  const auto* view = centre.as<op::View>();
  const Index at = anyIndex(centre.shape());
  const Exprs own = view != nullptr ? concatenated(view->index, {view->mask}) : at;
  if (substituteIndices(own, placed(at, axes, Index(axes.size()))) != own) return std::nullopt;
  return std::pair(squares.input(0).input(0), centre);
}

std::optional<Value> inTwoStages(ImageSums which, Rewriter& rewriter, const Node& node) {
  const auto* reduce = node.as<op::Reduce>();
  if (reduce == nullptr || node.types[0].dtype != DType::F32 || reduce->combine == ScalarOp::Mul) return std::nullopt;
  const auto deviation = reduce->combine == ScalarOp::Add ? deviationOf(node.inputs[0], reduce->axes) : std::nullopt;
  const Value rows = deviation ? deviation->first : node.inputs[0];
  const std::optional<Shape> shape = shapeOfImages(rows, reduce->axes);
  if (!shape || !isWorthTwoStages(rows, reduce->axes, *shape, which)) return std::nullopt;

  Builder& builder = rewriter.builder();
  const Value images = isReshape(rows) ? rewriter[rows.input(0)] : builder.reshape(rewriter[rows], *shape);
  const Axes alongLine = {images.rank() - 1};
  const Expr line = images.shape().back();
  Shape lines = rows.shape();
  lines.back() = *exactQuotient(lines.back(), line);
  const auto total = [&](Value x) { return builder.reduce(reduce->combine, x, reduce->axes); };
  const Value sums = builder.reduce(reduce->combine, images, alongLine);
  if (!deviation) return total(builder.reshape(sums, lines));

  const auto squared = [&](Value x) { return builder.map(ScalarOp::Mul, {x, x}); };
  const auto number = [&](Expr size) { return builder.cast(builder.iota({}, size), DType::F32); };
  const Value means = builder.map(ScalarOp::Div, {sums, number(max(line, 1))});
  const Value within = builder.reduce(ScalarOp::Add, squared(builder.map(ScalarOp::Sub, {images, means})), alongLine);
  const Value centre = builder.view(rewriter[deviation->second], lines,
                                    {.index = placed(anyIndex(lines), reduce->axes, Index(reduce->axes.size()))});
  const Value between = squared(builder.map(ScalarOp::Sub, {builder.reshape(means, lines), centre}));
  return total(builder.map(ScalarOp::Add,
                           {builder.map(ScalarOp::Mul, {between, number(line)}), builder.reshape(within, lines)}));
}

}  // namespace

Graph splitImageSums(const Graph& graph, ImageSums which) {
  return Rewriter::apply(graph, std::bind_front(inTwoStages, which));
}

void keepLineSumsWide(FusedGraph& fused) {
  for (Group& group : fused.groups) {
    for (const Store& store : group.stores) {
      const Shape& shape = store.target.shape();
      const bool isOfLines =
          store.placement.perRow && shape.size() >= kRankOfImages && shape.back() == 1 && shape[shape.size() - 2] != 1;
      const auto layout = fused.layouts.find(store.target);
      if (!isOfLines || layout == fused.layouts.end() || layout->second.capacity) continue;
      layout->second.narrowed.reset();
      group.isRounded = false;
    }
  }
}

}  // namespace ingot
