// The common activations, and those whose function body in the standard overflows, cancels or is slow.
#include "frontend_onnx/operators/activations.hpp"

#include <cctype>
#include <cfloat>
#include <cmath>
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

/// A bound that is NaN clips nothing, and one that is left out is the greatest finite number.
Data clipped(const Call& call) {
  const DType type = call[0].dtype();
  const Array x = call[0].widened();
  const auto bound = [&](const char* name, size_t k, Scalar end) {
    // An infinity's bits are one more than those of the finite number next to it.
    const Scalar finite{type, isFloat(type) ? end.bits - 1 : end.bits};
    if (call.opset() >= 11 && !call.hasInput(k)) return x.like(finite).widened();
    const Array given = call.opset() >= 11
                            ? call[k].scalar().widened()
                            : x.like(call.real(name, std::copysign(FLT_MAX, static_cast<float>(end.real()))));
    return isFloat(type) ? where(isNan(given), end.real(), given) : given;
  };
  const Array lowest = bound("min", 1, Scalar::lowest(type));
  return clip(x, lowest, bound("max", 2, Scalar::highest(type))).cast(type);
}

/// `x` times a share that rises from 0 to 1 as `sign` does from -1 to 1. Halving last would overflow.
Array gatedBy(const Array& x, const Array& sign) { return x * (sign * 0.5 + 0.5); }

Array exactGelu(const Array& x) { return gatedBy(x, erf(x * (1 / std::numbers::sqrt2))); }

Data gatedSwish(const Call& call) {
  return swish(call[0], call.real("alpha", 1)) * call[1].requireShape(call[0].shape(), "its second input");
}

Data gelu(const Call& call) {
  return call.choice("approximate", {"none", "tanh"}) == "none" ? exactGelu(call[0]) : tanhGelu(call[0]);
}

Array biased(const Call& call) { return call.hasInput(1) ? call[0] + call[1].broadcastTo(call[0].shape()) : call[0]; }

Array elu(const Array& x, double alpha) { return where(x < 0, expm1(x) * alpha, x); }

Data scaledElu(const Call& call) {
  // The defaults are the standard's, which had fewer digits before opset 6.
  const bool isOld = call.opset() < 6;
  return elu(call[0], call.real("alpha", isOld ? 1.6732F : 1.6732632F)) *
         call.real("gamma", isOld ? 1.0507F : 1.050701F);
}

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
  call.disregard({"ratio", "seed"});
  call.disregardInput(1);
  const DType maskType = call.opset() < 10 ? call[0].dtype() : DType::Bool;
  return {call[0], call.wrap(call.builder().full(Scalar::ofInteger(maskType, 1), call[0].shape()))};
}

}  // namespace

Array tanhGelu(const Array& x) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gatedBy(x, tanh((x + x * x * x * 0.044715) * kRootOfTwoOverPi));
}

Array swish(const Array& x, double alpha) { return x * sigmoid(x * alpha); }

Activation activationNamed(std::string name, Coefficients& alphas, Coefficients& betas) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto with = [&](double alpha, double beta, Array (*function)(const Array&, double, double)) -> Activation {
    alpha = alphas.next(alpha);
    return [=, beta = betas.next(beta)](const Array& x) { return function(x, alpha, beta); };
  };
  if (name == "sigmoid") return [](const Array& x) { return sigmoid(x); };
  if (name == "tanh") return [](const Array& x) { return tanh(x); };
  if (name == "relu") return [](const Array& x) { return maximum(x, 0); };
  if (name == "softsign") return [](const Array& x) { return x / (1 + abs(x)); };
  if (name == "softplus") return [](const Array& x) { return softplus(x); };
  if (name == "hardswish") return [](const Array& x) { return x * hardSigmoid(x, 1.0 / 6, 0.5); };
  if (name == "leakyrelu") return [a = alphas.next(0.01)](const Array& x) { return leaky(x, a); };
  if (name == "thresholdedrelu") return [a = alphas.next(1)](const Array& x) { return where(x > a, x, 0); };
  if (name == "elu") return [a = alphas.next(1)](const Array& x) { return elu(x, a); };
  if (name == "hardsigmoid") return with(0.2, 0.5, hardSigmoid);
  if (name == "affine") return with(1, 0, [](const Array& x, double a, double b) { return x * a + b; });
  if (name == "scaledtanh") return with(1, 1, [](const Array& x, double a, double b) { return tanh(x * b) * a; });
  if (name == "parametricsoftplus")
    return with(1, 1, [](const Array& x, double a, double b) { return softplus(x * b) * a; });
  if (name == "clip")
    return with(-HUGE_VAL, HUGE_VAL, [](const Array& x, double a, double b) { return clip(x, a, b); });
  if (name == "selu")
    return with(1.6732632, 1.050701, [](const Array& x, double a, double b) { return elu(x, a) * b; });
  throw UserError(text("the activation ", quote(name), " is not one of ONNX's"));
}

void addActivations(OperatorTable& table) {
  table.addArithmetic({
      {"Celu", continuousElu},
      {"Elu", [](const Call& call) -> Data { return elu(call[0], call.real("alpha", 1)); }},
      {"Gelu", gelu},
      {"HardSigmoid",
       [](const Call& call) -> Data {
         return hardSigmoid(call[0], call.real("alpha", 0.2F), call.real("beta", 0.5F));
       }},
      {"HardSwish", [](const Call& call) -> Data { return call[0] * hardSigmoid(call[0], 1.0 / 6, 0.5); }},
      {"LeakyRelu", [](const Call& call) -> Data { return leaky(call[0], call.real("alpha", 0.01F)); }},
      {"PRelu", parametricRelu},
      {"Relu", [](const Call& call) -> Data { return maximum(call[0], 0); }},
      {"Selu", scaledElu},
      {"Sigmoid", [](const Call& call) -> Data { return sigmoid(call[0]); }},
      {"Softplus", [](const Call& call) -> Data { return softplus(call[0]); }},
      {"SwiGLU", gatedSwish},
      {"com.microsoft.BiasGelu", [](const Call& call) -> Data { return exactGelu(biased(call)); }},
      {"com.microsoft.FastGelu", [](const Call& call) -> Data { return tanhGelu(biased(call)); }},
      {"com.microsoft.Gelu", [](const Call& call) -> Data { return exactGelu(call[0]); }},
      {"com.microsoft.QuickGelu", [](const Call& call) -> Data { return swish(call[0], call.real("alpha", 1.702F)); }},
  });
  table.add({{"Clip", clipped}, {"Dropout", dropout}});
}

}  // namespace ingot::frontend
