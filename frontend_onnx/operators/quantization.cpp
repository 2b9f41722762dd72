// Linear quantization, and the operators on quantized tensors.
#include "frontend_onnx/narrow_types.hpp"
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

/// Makes a scale or a zero point ready to broadcast against its tensor.
using Alignment = std::function<Array(const Array&)>;

Array whole(const Array& parameter) { return parameter.scalar(); }
Array perColumn(const Array& parameter) { return parameter.count() == 1 ? parameter.scalar() : parameter; }
Array perRow(const Array& parameter) {
  return parameter.rank() == 1 && parameter.count() != 1 ? stack({parameter}, 1) : perColumn(parameter);
}

/// For the whole of `x`, or for each position of an axis.
Alignment perAxis(const Array& x, int64_t axis) {
  return [=](const Array& parameter) {
    if (parameter.count() == 1) return parameter.scalar();
    const size_t along = axisOf(axis, x.rank());
    const Shape line = placed(Shape(x.rank(), 1), {along}, {x.size(along)});
    return parameter.flattened().alignedAt(along, x.rank()).broadcastTo(line);
  };
}

/// As the attributes of QuantizeLinear and DequantizeLinear say.
Alignment perAxisOrBlock(const Call& call) {
  const int64_t block = call.integer("block_size", 0) != 0 ? call.count("block_size") : 0;
  return [x = call[0], block, listedAxis = call.integer("axis", 1)](const Array& parameter) {
    if (block == 0 || parameter.count() == 1) return perAxis(x, listedAxis)(parameter);
    const size_t axis = axisOf(listedAxis, x.rank());
    const Shape blocks = placed(x.shape(), {axis}, {ceilDiv(x.size(axis), block)});
    return parameter.requireShape(blocks, "its scales and zero points").repeated(axis, block, x.size(axis));
  };
}

Array zeroPoint(const Call& call, size_t k, DType type, const Alignment& aligned) {
  return call.hasInput(k) ? aligned(call[k]) : call.wrap(call.builder().full({type}, {}));
}

Codes codesOf(const Call& call, size_t values, size_t zero, const Alignment& aligned) {
  return {call[values], zeroPoint(call, zero, call[values].dtype(), aligned)};
}

/// Inputs `first` and the next two: codes, their scale and their zero point.
Quantized quantizedInput(const Call& call, size_t first, const Alignment& aligned) {
  return {codesOf(call, first, first + 2, aligned), aligned(call[first + 1].cast(DType::F32))};
}

Data quantizeLinear(const Call& call) {
  const Alignment aligned = perAxisOrBlock(call);
  const DType type = call.elementType("output_dtype", call.hasInput(2) ? call[2].dtype() : DType::U8);
  const DType precision = call.elementType("precision", call[1].dtype());
  Array quotient = call[0].cast(DType::F32) / aligned(call[1].cast(DType::F32));
  if (isFloat(precision) && !isNarrow(precision)) quotient = quotient.cast(precision).cast(DType::F32);
  const Array zero = zeroPoint(call, 2, type, aligned);
  const bool saturates = call.flag("saturate", true);
  if (!isFloat(type)) return quantize(quotient, zero.cast(type));
  if (call.hasInput(2)) quotient = quotient + zero.cast(DType::F32);
  return narrowed(quotient, type, {.saturates = saturates});
}

Data dequantizeLinear(const Call& call) {
  const Quantized x = quantizedInput(call, 0, perAxisOrBlock(call));
  const Array y = x.real().cast(call.elementType("output_dtype", call[1].dtype()));
  if (y.dtype() == DType::F32) call.scope().import().dequantized.emplace(y, x);
  return y;
}

Quantized quantizedToFit(const Array& x) {
  constexpr double kSteps = 255;
  const Array least = minimum(x.reduce(ScalarOp::Min, counting(x.rank())).scalar(), 0);
  const Array range = maximum(x.reduce(ScalarOp::Max, counting(x.rank())).scalar(), 0) - least;
  // The standard would divide by 0 for a tensor of zeros.
  const Array scale = where(range > 0, range / kSteps, 1);
  const Array zero = round(clip(-least / scale, 0, kSteps)).cast(DType::U8);
  return {{quantize(x / scale, zero), zero}, scale};
}

Data quantizeDynamically(const Call& call) {
  const auto [codes, scale] = quantizedToFit(call[0].cast(DType::F32));
  return {codes.values, scale, codes.zero};
}

/// Quantizes `x * scale` by input `k` and the next: the result's scale and zero point.
Array requantized(const Call& call, size_t k, const Array& x, const Array& scale) {
  const Array quotient = x.cast(DType::F32) * (scale / perRow(call[k].cast(DType::F32)));
  const Array zero = zeroPoint(call, k + 1, call[0].dtype(), perRow);
  return isFloat(zero.dtype()) ? narrowed(quotient + zero.cast(DType::F32), zero.dtype(), {})
                               : quantize(quotient, zero);
}

Data integerProduct(const Call& call) {
  return multiplyCodes(codesOf(call, 0, 2, perRow), codesOf(call, 1, 3, perColumn));
}

Data integerConvolution(const Call& call) {
  return convolveCodes(call, codesOf(call, 0, 2, whole), codesOf(call, 1, 3, perAxis(call[1], 0)));
}

Data quantizedProduct(const Call& call) {
  const Quantized a = quantizedInput(call, 0, perRow);
  const Quantized b = quantizedInput(call, 3, perColumn);
  return requantized(call, 6, multiplyCodes(a.codes, b.codes), a.scale * b.scale);
}

Data quantizedConvolution(const Call& call) {
  Array sums = convolveCodes(call, codesOf(call, 0, 2, whole), codesOf(call, 3, 5, perAxis(call[3], 0)));
  const Alignment perOutput = perAxis(sums, 1);
  if (call.hasInput(8)) sums = sums + perOutput(call[8]);
  return requantized(call, 6, sums, whole(call[1]) * perOutput(call[4]));
}

Data convolutionInEitherLayout(const Call& call) {
  if (!call.flag("channels_last")) return quantizedConvolution(call);
  const size_t last = call.inputOfRankAtLeast(0, 3).rank() - 1;
  Data inputs = call.inputs();
  inputs[0] = call[0].moveAxis(last, 1);
  return call.delegate("QLinearConv", inputs).tensors()[0].moveAxis(1, last);
}

Data quantizedGemm(const Call& call) {
  Quantized a = quantizedInput(call, 0, whole);
  Quantized b = quantizedInput(call, 3, perColumn);
  if (call.flag("transA")) a.codes.values = call.input(0, 2).transpose({1, 0});
  if (call.flag("transB")) b.codes.values = call.input(3, 2).transpose({1, 0});
  Array sums = multiplyCodes(a.codes, b.codes);
  if (call.hasInput(6)) sums = sums + call[6].broadcastTo(sums.shape());
  const Array scale = a.scale * b.scale * call.real("alpha", 1);
  return call.hasInput(7) ? requantized(call, 7, sums, scale) : sums.cast(DType::F32) * scale;
}

template <ScalarOp function>
Data quantizedBinary(const Call& call) {
  const Array y = apply(function, quantizedInput(call, 0, whole).real(), quantizedInput(call, 3, whole).real());
  return requantized(call, 6, y, y.like(1));
}

Data quantizedGlobalAverage(const Call& call) {
  const size_t rank = call.inputOfRankAtLeast(0, 3).rank();
  const Array y = quantizedInput(call, 0, whole).real();
  return requantized(call, 3, y.mean(call.flag("channels_last") ? counting(1, rank - 1) : counting(2, rank)),
                     y.like(1));
}

Array floatProduct(const Call& call, const Quantized& a, const Quantized& b, size_t bias) {
  const Array y = multiplyCodes(a.codes, b.codes).cast(DType::F32) * (a.scale * b.scale);
  return call.hasInput(bias) ? y + call[bias].cast(DType::F32).broadcastTo(y.shape()) : y;
}

Data dynamicProduct(const Call& call) {
  return floatProduct(call, quantizedToFit(call[0].cast(DType::F32)), quantizedInput(call, 1, perColumn), 4);
}

Data integerProductToFloat(const Call& call) {
  const Quantized a{codesOf(call, 0, 4, whole), perColumn(call[2].cast(DType::F32))};
  const Quantized b{codesOf(call, 1, 5, perColumn), perColumn(call[3].cast(DType::F32))};
  return floatProduct(call, a, b, 6).cast(call[2].dtype());
}

}  // namespace

void addQuantization(OperatorTable& table) {
  table.add({
      {"ConvInteger", integerConvolution},
      {"DequantizeLinear", dequantizeLinear},
      {"DynamicQuantizeLinear", quantizeDynamically},
      {"MatMulInteger", integerProduct},
      {"QLinearConv", quantizedConvolution},
      {"QLinearMatMul", quantizedProduct},
      {"QuantizeLinear", quantizeLinear},
      {"com.microsoft.DequantizeLinear", dequantizeLinear},
      {"com.microsoft.DynamicQuantizeMatMul", dynamicProduct},
      {"com.microsoft.MatMulIntegerToFloat", integerProductToFloat},
      {"com.microsoft.QGemm", quantizedGemm},
      {"com.microsoft.QLinearAdd", quantizedBinary<ScalarOp::Add>},
      {"com.microsoft.QLinearConv", convolutionInEitherLayout},
      {"com.microsoft.QLinearGlobalAveragePool", quantizedGlobalAverage},
      {"com.microsoft.QLinearMul", quantizedBinary<ScalarOp::Mul>},
      {"com.microsoft.QuantizeLinear", quantizeLinear},
  });
}

}  // namespace ingot::frontend
