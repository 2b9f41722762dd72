#include "frontend_onnx/operators/ml/scores.hpp"

#include <numbers>

namespace ingot::frontend {
namespace {

/// By Winitzki's approximation to the inverse of erf, as ONNX Runtime and the standard's own code have it.
Array probit(const Array& p) {
  constexpr double kA = 0.147;
  const Array x = (p * 2) - 1;
  const Array logarithm = log((1 - x) * (1 + x));
  const Array v = (logarithm * 0.5) + (2 / (std::numbers::pi * kA));
  const Array size = sqrt(sqrt((v * v) - (logarithm / kA)) - v) * std::numbers::sqrt2;
  return where(x < 0, -size, size);
}

}  // namespace

Array featuresOf(const Call& call) {
  const Array x = call.input(0, {1, 2});
  return (x.rank() == 1 ? stack({x}, 0) : x).cast(x.dtype() == DType::F64 ? DType::F64 : DType::F32);
}

Transform transformOf(const Call& call) {
  const std::initializer_list<std::string_view> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
  return static_cast<Transform>(std::ranges::find(names, call.choice("post_transform", names)) - names.begin());
}

Array transformed(const Array& scores, Transform transform) {
  switch (transform) {
    case Transform::None: return scores;
    case Transform::Softmax: return softmax(scores, {1});
    case Transform::Logistic: return sigmoid(scores);
    case Transform::Probit: return probit(scores);
    case Transform::SoftmaxZero: break;
  }
  const Array greatest = scores.reduce(ScalarOp::Max, {1});
  const Array powers = where(abs(scores) > 1e-7, exp(scores - greatest), scores * exp(-greatest));
  return powers / powers.sum({1});
}

Classes::Classes(const Call& call, const char* integers)
    : strings_(call.has("classlabels_strings") ? call.get<Names>("classlabels_strings") : Names()),
      integers_(call.integers(integers, {})) {
  if (strings_.empty() == integers_.empty()) throw UserError("its classes need either strings or integers as labels");
}

Datum Classes::at(const Array& positions) const {
  if (integers_.empty()) return labelled(positions, strings_);
  return positions.with(positions.builder().constant(tensorOf(integers_))).take(0, positions);
}

Array orderedKeys(const Array& x) {
  const DType type = x.dtype() == DType::F64 ? DType::I64 : DType::I32;
  const Array size = abs(x).reinterpret(type);
  return where(x < 0, -size, size);
}

int64_t orderedKey(Scalar x) {
  const auto size = static_cast<int64_t>(Scalar::ofReal(x.type, std::abs(x.real())).bits);
  return x.real() < 0 ? -size : size;
}

}  // namespace ingot::frontend
