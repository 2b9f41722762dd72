// Circular and hyperbolic functions, in forms that neither cancel near 0 nor overflow early.
#include <numbers>

#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// From here on, x * x + 1 is x * x in float64 too.
constexpr double kHuge = 0x1p28;

Array withSignOf(const Array& x, const Array& size) { return where(x < 0, -size, size); }

Array tan(const Array& x) { return sin(x) / cos(x); }
Array asin(const Array& x) { return atan(x / sqrt((1 - x) * (1 + x))); }
Array acos(const Array& x) { return atan(sqrt((1 - x) / (1 + x))) * 2; }

Array cosh(const Array& x) {
  const Array root = exp(abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / root / root;
}

Array sinh(const Array& x) {
  const Array grown = expm1(abs(x));
  return withSignOf(x, where(abs(x) < 20, (grown + grown / (grown + 1)) * 0.5, cosh(x)));
}

Array asinh(const Array& x) {
  const Array size = abs(x);
  const Array moderate = log1p(size + size * size / (1 + sqrt(size * size + 1)));
  return withSignOf(x, where(size < kHuge, moderate, log(size) + std::numbers::ln2));
}

Array acosh(const Array& x) {
  return where(x < kHuge, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)), log(x) + std::numbers::ln2);
}

Array atanh(const Array& x) { return withSignOf(x, log1p(abs(x) * 2 / (1 - abs(x))) * 0.5); }

template <Array (*function)(const Array&)>
Data unary(const Call& call) {
  return function(call[0]);
}

}  // namespace

void addTrigonometry(OperatorTable& table) {
  table.addArithmetic({
      {"Acos", unary<acos>},
      {"Acosh", unary<acosh>},
      {"Asin", unary<asin>},
      {"Asinh", unary<asinh>},
      {"Atan", unary<atan>},
      {"Atanh", unary<atanh>},
      {"Cos", unary<cos>},
      {"Cosh", unary<cosh>},
      {"Sin", unary<sin>},
      {"Sinh", unary<sinh>},
      {"Tan", unary<tan>},
      {"Tanh", unary<tanh>},
  });
}

}  // namespace ingot::frontend
