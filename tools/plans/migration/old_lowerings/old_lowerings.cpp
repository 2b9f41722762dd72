#include "tools/plans/migration/old_lowerings/old_lowerings.hpp"

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/convolutions.hpp"
#include "frontend_onnx/operators/sampling.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::version_1 {
namespace {

using namespace frontend;

/// Zeros filled the taps up to a whole number of strides.
Data transposedConvolution(const Call& call) {
  Window window = transposedWindow(call);
  const Array weights = call[1].splitAxis(0, call.integer("group", 1));
  Shape shape = weights.sizes(0, 3);
  for (const WindowAxis& axis : window) shape.push_back(ceilDiv(axis.span(), axis.stride) * axis.stride);
  const Index at = anyIndex(shape);
  op::View filled{.index = at, .fill = {weights.dtype()}};
  for (size_t k = 0; k < window.size(); ++k) {
    WindowAxis& axis = window[k];
    const Expr offset = at[3 + k];
    filled.index[3 + k] = floorDiv(offset, axis.dilation);
    filled.mask = both(filled.mask, both(less(offset, axis.span()), equal(mod(offset, axis.dilation), 0)));
    axis.taps = shape[3 + k];
    axis.dilation = 1;
  }
  return withBias(call, 2, convolveByPhases(call[0], weights.view(shape, filled), window));
}

Data columnsToImage(const Call& call) {
  const Array columns = call.input(0, 3);
  const Shape image = call.shape(1);
  const Shape taps = call.shape(2);
  const Window window = readWindow(call, taps, image);
  const Shape positions = mapped(window, [](const WindowAxis& axis) { return axis.outputSize; });
  const Shape leading = {columns.size(0), floorDiv(columns.size(1), product(taps))};
  const Array updates = columns.requireShape({leading[0], leading[1] * product(taps), product(positions)}, "its input")
                            .reshape(joined({leading, taps, positions}));
  const Index at = anyIndex(updates.shape());
  Shape padded = leading;
  Index index = {at[0], at[1]};
  for (size_t k = 0; k < window.size(); ++k) {
    padded.push_back(window[k].padBefore + image[k] + window[k].padAfter);
    index.push_back(at[2 + k] * window[k].dilation + at[2 + window.size() + k] * window[k].stride);
  }
  Array y = columns.with(
      call.builder().scatter(columns.like(0.0).broadcastTo(padded), {}, updates, {{index}, ScalarOp::Add}));
  for (size_t k = 0; k < window.size(); ++k) y = y.slice(2 + k, window[k].padBefore, image[k]);
  return y;
}

Data maxUnpool(const Call& call) {
  const Array x = call.inputOfRankAtLeast(0, 3);
  const Window window = readWindow(call, shapeOf(call.integers("kernel_shape")));
  expectLength(window.size(), x.rank() - 2, "kernel sizes");
  Shape shape = x.sizes(0, 2);
  for (const WindowAxis& axis : window) {
    shape.push_back((x.size(shape.size()) - 1) * axis.stride + axis.span() - axis.padBefore - axis.padAfter);
    call.builder().require(lessEqual(0, shape.back()), "its input is too small");
  }
  const Array indices = call[1].requireShape(x.shape(), "its indices");
  const Value zeros = call.builder().full({x.dtype()}, {product(shape)});
  const Array y = x.with(call.builder().scatter(zeros, {indices}, x, {{{0}, {0}}})).reshape(shape);
  const Shape wanted = call.shape(2);
  expectLength(wanted.size(), x.rank(), "output sizes");
  return y.pad(Exprs(x.rank()), mapped(counting(x.rank()), [&](size_t k) { return wanted[k] - shape[k]; }),
               {x.dtype()});
}

/// It multiplied by weights of 0 too.
Arrays weighInside(const Array& x, const Arrays& leading, const std::vector<Taps>& taps, const Shape& shape) {
  const Shape choices = mapped(taps, [](const Taps& axis) { return Expr(std::ssize(axis)); });
  const auto count = static_cast<size_t>(product(choices).value());
  if (count > kMostWeightedElements) return weightedElements(x, leading, taps, shape);
  return mapped(counting(count), [&](size_t choice) {
    Values coordinates(leading.begin(), leading.end());
    Array inside = x.with(x.builder().scalar(DType::Bool, 1));
    Array weight = x.like(1.0);
    const Index chosen = unflatten(static_cast<int64_t>(choice), choices);
    for (size_t axis = 0; axis < taps.size(); ++axis) {
      const Tap& tap = taps[axis][chosen[axis].value()];
      const Expr size = x.size(coordinates.size());
      coordinates.push_back(clampedIndex(tap.position, size));
      inside = inside & (tap.position >= 0) & (tap.position < size);
      weight = weight * tap.weight.cast(x.dtype());
    }
    const Array element = x.with(x.builder().gather(x, coordinates, {Index(x.rank()), counting(x.rank())}, shape));
    return where(inside, element * weight, 0);
  });
}

Data elu(const Call& call) { return where(call[0] < 0, (exp(call[0]) - 1) * call.real("alpha", 1), call[0]); }

Data scaledElu(const Call& call) {
  const double alpha = call.real("alpha", 1.6732632F);
  const double gamma = call.real("gamma", 1.050701F);
  const Array below = (exp(call[0]) * alpha - alpha) * gamma;
  const Array above = call[0] * gamma;
  return where(call[0] < 0, below, above);
}

Data floatModulo(const Call& call) {
  const Array divisor = call[1];
  const Array a = abs(call[0]).cast(DType::F64);
  const Array b = abs(divisor).cast(DType::F64);
  const Array size = where(a < b, a, a - floor(a / b) * b).cast(call[0].dtype());
  const Array rest = where(call[0] < 0, -size, size);
  return call.flag("fmod") ? rest
                           : where(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)), rest + divisor, rest);
}

Data clipped(const Call& call) {
  const Array x = call.hasInput(1) ? maximum(call[0], call[1].scalar()) : call[0];
  return call.hasInput(2) ? minimum(x, call[2].scalar()) : x;
}

/// Its key was a constant, as it still is with a seed.
Data drawn(const Call& call) {
  Attributes attributes = call.attributes();
  attributes["seed"].value = 0.0F;
  return findOperator(call.node().qualifiedType())
      ->lower({call.scope(), call.node(), call.opset(), attributes, call.inputs()});
}

/// Whether it is as PyTorch writes a repetition of pixels.
bool onlyRepeats(const Call& call) {
  const auto is = [&](const char* name, const char* value) {
    return call.has(name) && call.get<std::string>(name) == value;
  };
  return is("mode", "nearest") && is("coordinate_transformation_mode", "asymmetric") && is("nearest_mode", "floor");
}

std::optional<Operator> oldOperatorOf(const Call& call) {
  constexpr auto kArithmetic = Operator::Kind::Arithmetic;
  const std::string type = call.node().qualifiedType();
  const auto varies = [&](size_t k) { return call.hasInput(k) && !constantOf(call[k]); };
  if (type == "Attention") return Operator{oldAttention};
  if (type == "Clip" && (varies(1) || varies(2))) return Operator{clipped, kArithmetic};
  if (type == "Col2Im") return Operator{columnsToImage, kArithmetic};
  if (type == "ConvTranspose") return Operator{transposedConvolution, kArithmetic};
  if (type == "DeformConv") return Operator{sampled<deformableConvolution, weighInside>, kArithmetic};
  if (type == "Elu") return Operator{elu, kArithmetic};
  if (type == "GridSample") return Operator{sampled<gridSample, weighInside>};
  if (type == "MaxUnpool" && call.hasInput(2)) return Operator{maxUnpool, kArithmetic};
  if (type == "MaxPool" && poolsByLines(call)) return Operator{maxPoolOfWholeWindows, kArithmetic};
  if (type == "NonMaxSuppression") return Operator{oldSuppression, kArithmetic};
  if (type == "Mod" && isFloat(call[0].dtype())) return Operator{floatModulo, kArithmetic};
  if ((type == "Resize" && !onlyRepeats(call)) || type == "Upsample") return Operator{oldResize};
  if (type == "RoiAlign") return Operator{sampled<regionAlign, weighInside>, kArithmetic};
  if (type == "Selu") return Operator{scaledElu, kArithmetic};
  if (type == "com.microsoft.GroupQueryAttention") return Operator{oldGroupedAttention};
  const Operator* current = findOperator(type);
  if (current != nullptr && current->kind == Operator::Kind::Random && !call.has("seed")) return Operator{drawn};
  return std::nullopt;
}

}  // namespace

std::optional<Data> lowerAsReleased(const Call& call) {
  const std::optional<Operator> old = oldOperatorOf(call);
  if (!old) return std::nullopt;
  // That release passed over what it did not read.
  call.inputs();
  for (const auto& [name, attribute] : call.attributes()) call.handOn(name);
  return (*old)(call);
}

}  // namespace ingot::version_1
