// ONNX Runtime's operators from codes to codes that hold no product. Each is another operator between a dequantization
// and a quantization, which fuse with it, so only bytes reach memory.
#include "frontend_onnx/operators/quantized.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// Input `codes`, by inputs `scale` and `zero`.
Array realOf(const Call& call, size_t codes, size_t scale, size_t zero) {
  const Array values = call[codes];
  return Quantized{{values, call.hasInput(zero) ? call[zero].scalar() : values.like(0.0)}, call[scale].scalar()}.real();
}

Array realOf(const Call& call, size_t first) { return realOf(call, first, first + 1, first + 2); }

/// By input `scale` and the next, or without that one as `like` is typed.
Array codesOf(const Call& call, size_t scale, const Array& y, const Array& like) {
  return quantize(y / call[scale].scalar(), call.hasInput(scale + 1) ? call[scale + 1].scalar() : like.like(0.0));
}

Array through(const Call& call, const std::string& type, const Array& x, std::optional<int64_t> opset = {}) {
  return call.delegate(type, x, opset).tensors()[0];
}

Array unary(const Call& call, const std::string& type, std::optional<int64_t> opset = {}) {
  return codesOf(call, 3, through(call, type, realOf(call, 0), opset), call[0]);
}

/// Without an axis it takes the last, whatever its opset.
Data quantizedSoftmax(const Call& call) {
  const int64_t opset = call.count("opset");
  return unary(call, "Softmax", call.has("axis") ? opset : 13);
}

Array pooled(const Call& call, const std::string& type, const Array& x, bool channelsLast) {
  if (x.rank() < 3) throw UserError(text("it cannot pool ", x.type()));
  return channelsLast ? through(call, type, x.moveAxis(x.rank() - 1, 1)).moveAxis(1, x.rank() - 1)
                      : through(call, type, x);
}

Data averagePool(const Call& call) {
  return codesOf(call, 3, pooled(call, "AveragePool", realOf(call, 0), call.flag("channels_last")), call[0]);
}

Data concatenation(const Call& call) {
  if (call.inputCount() < 5 || call.inputCount() % 3 != 2)
    throw UserError("each of its parts needs a scale and a zero point");
  const Arrays parts = mapped(counting(call.inputCount() / 3),
                              [&](size_t k) { return codesOf(call, 0, realOf(call, 2 + (3 * k)), call[2]); });
  return concat(parts, axisOf(call.integer("axis"), parts[0].rank()));
}

Data selection(const Call& call) { return codesOf(call, 7, where(call[0], realOf(call, 1), realOf(call, 4)), call[1]); }

/// Only the rows that are looked up get decoded.
Data embeddingNormalization(const Call& call) {
  Data inputs = {call.datum(0), call.datum(1)};
  for (size_t k = 2; k <= 6; ++k) {
    inputs.push_back(call.hasInput(k) ? Datum(realOf(call, k, k + 6, k + 11)) : Datum());
  }
  inputs.push_back(call.datum(7));
  Data results = call.delegate("com.microsoft.EmbedLayerNormalization", inputs);
  results.resize(2);
  return results;
}

}  // namespace

void addQuantizedOperators(OperatorTable& table) {
  table.add({
      {"com.microsoft.NhwcMaxPool", [](const Call& call) -> Data { return pooled(call, "MaxPool", call[0], true); }},
      {"com.microsoft.QEmbedLayerNormalization", embeddingNormalization},
      {"com.microsoft.QLinearAveragePool", averagePool},
      {"com.microsoft.QLinearConcat", concatenation},
      {"com.microsoft.QLinearLeakyRelu", [](const Call& call) -> Data { return unary(call, "LeakyRelu"); }},
      {"com.microsoft.QLinearSigmoid", [](const Call& call) -> Data { return unary(call, "Sigmoid"); }},
      {"com.microsoft.QLinearSoftmax", quantizedSoftmax},
      {"com.microsoft.QLinearWhere", selection},
  });
}

}  // namespace ingot::frontend
