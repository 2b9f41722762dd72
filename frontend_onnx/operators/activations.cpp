// The common activations, and those whose function body in the standard overflows or is slow.
#include <limits>
#include <numbers>

#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Array leaky(const Array& x, const Operand& slope) { return where(x < 0, x * slope, x); }
Array hardSigmoid(const Array& x, double alpha, double beta) { return clip(x * alpha + beta, 0, 1); }

Data parametricRelu(const Call& call) {
  const Array x = call[0];
  // Before opset 7, a list of slopes has one for each channel.
  const bool perChannel = call.opset() < 7 && call[1].rank() == 1 && x.rank() > 1;
  return leaky(x, (perChannel ? call[1].alignedAt(1, x.rank()) : call[1]).broadcastTo(x.shape()));
}

Data clipped(const Call& call) {
  Array x = call[0];
  if (call.opset() < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return clip(x, call.real("min", -kLargest), call.real("max", kLargest));
  }
  if (call.hasInput(1)) x = maximum(x, call[1].scalar());
  return call.hasInput(2) ? minimum(x, call[2].scalar()) : x;
}

Array exactGelu(const Array& x) { return x * (erf(x * (1 / std::numbers::sqrt2)) + 1) * 0.5; }

Array tanhGelu(const Array& x) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * (tanh((x + x * x * x * 0.044715) * kRootOfTwoOverPi) + 1) * 0.5;
}

Data gelu(const Call& call) {
  return call.choice("approximate", {"none", "tanh"}) == "none" ? exactGelu(call[0]) : tanhGelu(call[0]);
}

Array biased(const Call& call) { return call.hasInput(1) ? call[0] + call[1].broadcastTo(call[0].shape()) : call[0]; }

Data continuousElu(const Call& call) {
  const double alpha = call.real("alpha", 1);
  return maximum(call[0], 0) + minimum(expm1(call[0] / alpha) * alpha, 0);
}

Data dropout(const Call& call) {
  const auto isZero = [&](size_t k, const char* role) {
    const Tensor value = call.constant(k, role);
    return value.count() == 1 && value.get(0).real() == 0;
  };
  const bool training = call.opset() < 7 ? !call.flag("is_test") : call.hasInput(2) && !isZero(2, "training mode");
  if (training && !(call.hasInput(1) && isZero(1, "ratio"))) {
    throw UserError("training mode is not supported", "export the model in evaluation mode");
  }
  const DType maskType = call.opset() < 10 ? call[0].dtype() : DType::Bool;
  return {call[0], call.wrap(call.builder().full(Scalar::ofInteger(maskType, 1), call[0].shape()))};
}

}  // namespace

void addActivations(OperatorTable& table) {
  table.addArithmetic({
      {"Celu", continuousElu},
      {"Clip", clipped},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](const Call& call) -> Data {
         return hardSigmoid(call[0], call.real("alpha", 0.2F), call.real("beta", 0.5F));
       }},
      {"HardSwish", [](const Call& call) -> Data { return call[0] * hardSigmoid(call[0], 1.0 / 6, 0.5); }},
      {"LeakyRelu", [](const Call& call) -> Data { return leaky(call[0], call.real("alpha", 0.01F)); }},
      {"PRelu", parametricRelu},
      {"Relu", [](const Call& call) -> Data { return maximum(call[0], 0); }},
      {"Sigmoid", [](const Call& call) -> Data { return sigmoid(call[0]); }},
      {"Softplus", [](const Call& call) -> Data { return softplus(call[0]); }},
      {"com.microsoft.BiasGelu", [](const Call& call) -> Data { return exactGelu(biased(call)); }},
      {"com.microsoft.FastGelu", [](const Call& call) -> Data { return tanhGelu(biased(call)); }},
      {"com.microsoft.Gelu", gelu},
      {"com.microsoft.QuickGelu",
       [](const Call& call) -> Data { return call[0] * sigmoid(call[0] * call.real("alpha", 1.702F)); }},
  });
  table.add({{"Dropout", dropout}});
}

}  // namespace ingot::frontend
