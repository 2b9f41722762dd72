// MatMulNBits and GatherBlockQuantized: weights of a few bits, with a scale and a zero point for each block of a row.
// They come out as a blocked DequantizeLinear's do, so kernels see one form of narrow weights.
#include "frontend_onnx/operators/packed_weights.hpp"

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

/// The first `columns` fields of each row, as `type`. The first field of a byte is in its lowest bits.
Array unpacked(const Array& bytes, DType type, int64_t rows, int64_t columns) {
  const auto bits = static_cast<int64_t>(bitWidth(type));
  const int64_t perByte = 8 / bits;
  const int64_t rowBytes = divideUp(columns, perByte);
  if (bytes.dtype() != DType::U8) throw UserError(text("packed values must be uint8, not ", bytes.dtype()));
  const Array listed = bytes.flattened().requireShape({rows * rowBytes}, "a packed input");
  if (bits == 8) return listed.reshape({rows, columns});
  const auto known = constantOf(bytes);
  if (!known) {
    const Array spread = listed.reshape({rows, rowBytes}).repeated(1, perByte, columns);
    const Array shifts = ((spread.positions(1) % Expr(perByte)) * Expr(bits)).cast(DType::U8);
    return apply(ScalarOp::ShiftRight, spread, shifts).cast(type);
  }
  Tensor fields(type, {rows, columns});
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  std::byte* next = fields.data();
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = known->data() + (row * rowBytes);
    for (int64_t bit = 0; bit < columns * bits; bit += bits) *next++ = (source[bit / 8] >> (bit % 8)) & mask;
  }
  return bytes.with(bytes.builder().constant(fields));
}

Data packedProduct(const Call& call) {
  if (call.integer("weight_prepacked", 0) != 0) refuseUnsupported("weight_prepacked");
  const DType type = codeTypeOf(call.integer("bits", 4));
  const int64_t depth = call.count("K");
  const int64_t columns = call.count("N");
  const int64_t block = call.count("block_size");
  const int64_t blocks = divideUp(depth, block);
  const auto perWeight = [&](const Array& parameter) {
    const Array table =
        parameter.flattened().requireShape({columns * blocks}, "its scales and zero points").reshape({columns, blocks});
    if (!call.hasInput(4)) return table.repeated(1, block, depth);
    return table.take(1, call.input(4, 1).pad({0}, {depth - call[4].size(0)}, {call[4].dtype()}));
  };
  const Array codes = unpacked(call[1], type, columns, blocks * block).slice(1, 0, depth);
  const auto weights = [&] {
    const Array scale = perWeight(call[2]);
    if (!call.hasInput(3)) return Quantized{{codes, middleOf(codes)}, scale}.real();
    if (isFloat(call[3].dtype())) return (codes.cast(DType::F32) - perWeight(call[3])) * scale;
    return Quantized{{codes, perWeight(unpacked(call[3], type, columns, blocks))}, scale}.real();
  };
  const Array y = multiplyAtAccuracyLevel(call, call[0], weights().transpose({1, 0}), type);
  return call.hasInput(5) ? y + call[5].broadcastTo(y.shape()) : y;
}

/// The codes of bitsandbytes stand for the entries of a table, so no kernel could multiply them as integers.
Data productByTableCodes(const Call& call) {
  constexpr std::array<float, 8> kFloats = {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F};
  constexpr std::array<float, 16> kQuantiles = {
      -1,         -0.6961928F, -0.5250731F, -0.3949175F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
      0.0795803F, 0.1609302F,  0.2461123F,  0.33791524F, 0.44070983F,  0.562617F,    0.72295684F,  1};
  // It only keeps the weights for a backward pass.
  call.disregard({"training_mode"});
  const bool isNormal = call.flag("quant_type");
  const int64_t block = call.count("block_size");
  Tensor weights(DType::F32, {call.count("N"), call.count("K")});
  const Tensor codes = call.constant(1, "weights");
  const Tensor scales = call.constant(2, "scales");
  if (codes.type() != DType::U8) throw UserError(text("packed values must be uint8, not ", codes.type()));
  expectLength(codes.count(), divideUp(weights.count(), 2), "bytes of weights");
  expectLength(scales.count(), divideUp(weights.count(), block), "scales");
  const std::span<float> elements = elementsOf<float>(weights);
  for (int64_t k = 0; k < std::ssize(elements); ++k) {
    const int code = std::to_integer<int>(codes.data()[k / 2]) >> (k % 2 == 0 ? 4 : 0) & 15;
    const float entry = isNormal ? kQuantiles[code] : code < 8 ? kFloats[code] : -kFloats[code - 8];
    elements[k] = entry * static_cast<float>(scales.get(k / block).real());
  }
  const Array matrix = call.wrap(call.builder().constant(weights));
  return matmul(call[0], call.flag("transB", true) ? matrix.transpose({1, 0}) : matrix);
}

Data packedLookup(const Call& call) {
  const Array data = call.inputOfRankAtLeast(0, 2);
  const size_t gathered = axisOf(call.integer("gather_axis", 0), data.rank());
  const size_t axis = axisOf(call.integer("quantize_axis", 1), data.rank());
  const DType type = codeTypeOf(call.integer("bits", 4));
  const bool isPacked = data.dtype() == DType::U8;
  const bool isReal = isFloat(data.dtype());
  if (isPacked && axis + 1 != data.rank()) throw UserError("the quantize_axis of uint8 data must be the last");
  if (!isPacked && !isReal && bitWidth(data.dtype()) != bitWidth(type))
    throw UserError(text("its data is ", data.dtype(), ", and its bits are ", bitWidth(type)));
  const Expr length = data.size(axis) * (isPacked ? static_cast<int64_t>(8 / bitWidth(type)) : 1);
  const Shape shape = placed(data.shape(), {axis}, {length});
  const bool isOneBlock = isReal && call.has("block_size") && call.integer("block_size") == 0;
  const Expr block = isOneBlock ? max(length, 1) : call.count("block_size", 128);
  const Shape blocks = placed(shape, {axis}, {ceilDiv(length, block)});
  // Only the rows that are looked up get decoded.
  const auto lookedUp = [&](const Array& parameter) {
    return parameter.repeated(axis, block, length).take(gathered, call[1]);
  };
  const Array codes = (isPacked ? unpackedAs(data, type, shape) : data).take(gathered, call[1]);
  const Array scale = lookedUp(isReal ? call[2].broadcastTo(blocks) : call[2].requireShape(blocks, "its scales"));
  const auto zero = [&] {
    if (isReal || !call.hasInput(3)) return isPacked ? middleOf(codes) : codes.like(0.0);
    return lookedUp(isPacked ? unpackedAs(call[3], type, blocks) : call[3].requireShape(blocks, "its zero points"));
  };
  return Quantized{{codes, zero()}, scale}.real().cast(call[2].dtype());
}

}  // namespace

DType codeTypeOf(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) throw UserError(text("its bits must be 2, 4 or 8, not ", bits));
  return bits == 8 ? DType::U8 : bits == 4 ? DType::U4 : DType::U2;
}

Array unpackedAs(const Array& bytes, DType type, const Shape& shape) {
  if (!isStatic(shape)) refuseUnsupported("packed values of a free size");
  const Expr rows = product(std::span(shape).first(shape.size() - 1));
  return unpacked(bytes, type, rows.value(), shape.back().value()).reshape(shape);
}

Array middleOf(const Array& codes) { return codes.like(1 << (bitWidth(codes.dtype()) - 1)); }

Array multiplyAtAccuracyLevel(const Call& call, const Array& x, const Array& weights, DType codes) {
  constexpr int64_t kBytes = 4;
  const Array y = matmul(x, weights);
  const bool allowsBytes = call.integer("accuracy_level", 0) == kBytes && codes != DType::U2;
  const Value product = viewedValue(y);
  if (!allowsBytes || call.scope().import().fullAccuracy || !product.as<op::Contract>()) return y;
  op::Contract rounding = *product.as<op::Contract>();
  rounding.mayRoundToBytes = true;
  return y.with(y.builder().add(rounding, product.node->inputs, product.type())).reshape(y.shape());
}

void addPackedWeights(OperatorTable& table) {
  table.add({{"com.microsoft.GatherBlockQuantized", packedLookup}});
  table.addArithmetic(
      {{"com.microsoft.MatMulBnb4", productByTableCodes}, {"com.microsoft.MatMulNBits", packedProduct}});
}

}  // namespace ingot::frontend
