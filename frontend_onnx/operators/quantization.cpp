// Linear quantization, and the products and convolutions of quantized tensors.
#include "frontend_onnx/narrow_types.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/operators/window.hpp"

namespace ingot::frontend {
namespace {

/// A scale or a zero point for the whole of `x`, or for each position of an axis.
Array perAxis(const Array& parameter, const Array& x, int64_t axis) {
  if (parameter.count() == 1) return parameter.scalar();
  const size_t along = axisOf(axis, x.rank());
  return parameter.flattened()
      .alignedAt(along, x.rank())
      .broadcastTo(placed(Shape(x.rank(), 1), {along}, {x.size(along)}));
}

/// Input `k` of QuantizeLinear or DequantizeLinear, ready to broadcast against the data.
Array parameter(const Call& call, size_t k, DType type) {
  const Array x = call[0];
  const int64_t block = call.integer("block_size", 0);
  if (block <= 0 || call[k].count() == 1) return perAxis(call[k].cast(type), x, call.integer("axis", 1));
  const size_t axis = call.axis(x.rank(), 1);
  const Shape blocks = placed(x.shape(), {axis}, {ceilDiv(x.size(axis), block)});
  return call[k].requireShape(blocks, "its scales and zero points").cast(type).repeated(axis, block, x.size(axis));
}

/// Rounds a quotient, adds the zero point and saturates.
Array quantized(const Array& quotient, const Array& zero, DType type) {
  const Interval range = rangeOf(type);
  return clip(round(quotient) + zero.cast(quotient.dtype()), Expr(range.lo), Expr(range.hi)).cast(type);
}

Data quantize(const Call& call) {
  const DType type = call.elementType("output_dtype", call.hasInput(2) ? call[2].dtype() : DType::U8);
  const DType precision = call.elementType("precision", call[1].dtype());
  Array quotient = call[0].cast(DType::F32) / parameter(call, 1, DType::F32);
  if (isFloat(precision) && !isNarrow(precision)) quotient = quotient.cast(precision).cast(DType::F32);
  const Array zero = call.hasInput(2) ? parameter(call, 2, DType::F32) : quotient.like(0.0);
  if (!isFloat(type)) return quantized(quotient, zero, type);
  return narrowed(call.hasInput(2) ? quotient + zero : quotient, type, {.saturates = call.flag("saturate", true)});
}

Data dequantize(const Call& call) {
  const DType exact = isFloat(call[0].dtype()) ? DType::F32 : DType::I32;
  Array x = call[0].cast(exact);
  if (call.hasInput(2)) x = x - parameter(call, 2, exact);
  return (x.cast(DType::F32) * parameter(call, 1, DType::F32)).cast(call.elementType("output_dtype", call[1].dtype()));
}

/// Input `k` less its zero point, in a type that holds their sums of products.
Array centered(const Call& call, size_t k, size_t zero, const std::function<Array(const Array&)>& aligned) {
  const Array x = call[k].cast(isFloat(call[k].dtype()) ? DType::F32 : DType::I32);
  return call.hasInput(zero) ? x - aligned(call[zero].cast(x.dtype())).broadcastTo(x.shape()) : x;
}

Array whole(const Array& parameter) { return parameter.scalar(); }
Array perColumn(const Array& parameter) { return parameter.count() == 1 ? parameter.scalar() : parameter; }
Array perRow(const Array& parameter) {
  return parameter.rank() == 1 && parameter.count() != 1 ? stack({parameter}, 1) : perColumn(parameter);
}

Array integerProduct(const Call& call, size_t a, size_t aZero, size_t b, size_t bZero) {
  return matmul(centered(call, a, aZero, perRow), centered(call, b, bZero, perColumn));
}

Array integerConvolution(const Call& call, size_t x, size_t xZero, size_t weights, size_t weightsZero) {
  const auto perOutput = [&](const Array& zero) { return perAxis(zero, call[weights], 0); };
  return convolve(call, centered(call, x, xZero, whole), centered(call, weights, weightsZero, perOutput));
}

/// Quantizes sums by inputs 6 and 7, the result's scale and zero point.
Array requantized(const Call& call, const Array& sums, const Array& scale) {
  const Array quotient = sums.cast(DType::F32) * (scale / perRow(call[6]).cast(DType::F32));
  const Array zero = perRow(call[7]);
  if (isFloat(zero.dtype())) return narrowed(quotient + zero.cast(DType::F32), zero.dtype(), {});
  return quantized(quotient, zero, zero.dtype());
}

Data quantizedProduct(const Call& call) {
  const Array scale = perRow(call[1]).cast(DType::F32) * perColumn(call[4]).cast(DType::F32);
  return requantized(call, integerProduct(call, 0, 2, 3, 5), scale);
}

Data quantizedConvolution(const Call& call) {
  Array sums = integerConvolution(call, 0, 2, 3, 5);
  if (call.hasInput(8)) sums = sums + perAxis(call[8], sums, 1);
  return requantized(call, sums, whole(call[1]) * perAxis(call[4], sums, 1));
}

}  // namespace

void addQuantization(OperatorTable& table) {
  table.add({
      {"ConvInteger", [](const Call& call) -> Data { return integerConvolution(call, 0, 2, 1, 3); }},
      {"DequantizeLinear", dequantize},
      {"MatMulInteger", [](const Call& call) -> Data { return integerProduct(call, 0, 2, 1, 3); }},
      {"QLinearConv", quantizedConvolution},
      {"QLinearMatMul", quantizedProduct},
      {"QuantizeLinear", quantize},
  });
}

}  // namespace ingot::frontend
