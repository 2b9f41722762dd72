// Arithmetic, comparisons, logic and casts.
#include <cmath>

#include "frontend_onnx/narrow_types.hpp"
#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

/// Before opset 7, the second operand broadcasts from a stated axis.
Array secondOperand(const Call& call) {
  if (call.opset() >= 7) return call[1];
  // Without it the shapes are equal.
  call.disregard({"broadcast"});
  if (!call.has("axis")) return call[1];
  return call[1].alignedAt(call.axis(call[0].rank(), 0), call[0].rank());
}

template <ScalarOp function>
Data unary(const Call& call) {
  return apply(function, call[0]);
}

template <ScalarOp function>
Data binary(const Call& call) {
  return apply(function, call[0], secondOperand(call));
}

template <ScalarOp function>
Data swapped(const Call& call) {
  return apply(function, secondOperand(call), call[0]);
}

template <ScalarOp function>
Data variadic(const Call& call) {
  return combineAll(function, call.inputs().tensors());
}

Data mean(const Call& call) {
  return combineAll(ScalarOp::Add, call.inputs().tensors()) / static_cast<double>(call.inputCount());
}

/// By squaring, since a float would round a large result.
Array integerPower(Array base, const Array& exponent) {
  constexpr int kExponentBits = 6;
  // Only the bases 0, 1 and -1 stay in range beyond these bits, and for them the lowest bit decides.
  const Array bits = where((exponent < 0) | (exponent >= (1 << kExponentBits)), (exponent & 1) + 2, exponent);
  const Array vanishes = (exponent < 0) & (abs(base) > 1);
  Array result = base.like(1);
  for (int bit = 0; bit < kExponentBits; ++bit, base = base * base) {
    result = where((bits & (1 << bit)) > 0, result * base, result);
  }
  return where(vanishes, 0, result);
}

Data power(const Call& call) {
  const Array exponent = secondOperand(call);
  const Array x = call[0].broadcastTo(call.builder().broadcast(call[0].shape(), exponent.shape()));
  if (const auto constant = splatOf(exponent)) {
    if (constant->real() == 2) return x * x;
    if (constant->real() == 3) return x * x * x;
  }
  if (isFloat(x.dtype())) return pow(x, exponent.cast(x.dtype()));
  if (!isFloat(exponent.dtype())) return integerPower(x, exponent.cast(DType::I64));
  const Array whole = exponent.cast(DType::I64);
  if (const auto constant = splatOf(exponent); constant && constant->real() == std::trunc(constant->real()))
    return integerPower(x, whole);
  const DType real = preciseType(call, exponent.dtype() == DType::F64 ? DType::F64 : x.dtype());
  // The cast truncates, so a root that is whole must not fall a rounding error short.
  const Array rough = pow(x.cast(real), exponent.cast(real));
  const Array exact = where(abs(rough - round(rough)) <= abs(rough) * 0x1p-46, round(rough), rough);
  return where(equals(whole.cast(exponent.dtype()), exponent), integerPower(x, whole), exact.cast(x.dtype()));
}

Data modulo(const Call& call) {
  const Array divisor = call[1];
  const Array rest = call[0] % divisor;
  if (call.flag("fmod") || (isInteger(rest.dtype()) && !isSigned(rest.dtype()))) return rest;
  // The result has the divisor's sign, even if it is 0.
  const Array y = where(((rest < 0) & (divisor > 0)) | ((rest > 0) & (divisor < 0)), rest + divisor, rest);
  return isFloat(y.dtype()) ? where(divisor < 0, -abs(y), abs(y)) : y;
}

Data sign(const Call& call) {
  const Array x = call[0];
  return where(x > 0, 1, where(x < 0, -1, x));
}

Data isInfinite(const Call& call) {
  const Array x = call[0];
  const auto detects = [&](const char* side) { return static_cast<double>(call.flag(side, true)); };
  return (equals(x, HUGE_VAL) & detects("detect_positive")) | (equals(x, -HUGE_VAL) & detects("detect_negative"));
}

Data bitShift(const Call& call) {
  if (!call.has("direction")) throw UserError("its attribute \"direction\" is missing");
  const bool left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  const ScalarOp shift = left ? ScalarOp::ShiftLeft : ScalarOp::ShiftRight;
  const Array x = call[0];
  if (!isInteger(x.dtype()) || !isSigned(x.dtype())) return apply(shift, x, call[1]);
  const std::map<size_t, DType> unsignedTypes = {{1, DType::U8}, {2, DType::U16}, {4, DType::U32}, {8, DType::U64}};
  const DType bits = unsignedTypes.at(byteSize(x.dtype()));
  // With its bits flipped before and after, a negative number shifts in ones.
  const Array flips = left ? x.like(0.0) : where(x < 0, x.like(-1), 0);
  return apply(shift, (x ^ flips).reinterpret(bits), call[1].cast(bits)).reinterpret(x.dtype()) ^ flips;
}

Array cast(const Call& call, DType type) {
  Narrowing how{.saturates = call.flag("saturate", true)};
  const std::string_view rounding = call.choice("round_mode", {"up", "down", "nearest"});
  if (rounding != "up") how.roundsUpFrom = rounding == "down" ? 1 : 0.5;
  return narrowed(call[0], type, how);
}

Data bitCast(const Call& call) {
  const DType type = elementTypeOf(call.integer("to"));
  if (bitWidth(type) != bitWidth(call[0].dtype()))
    throw UserError(text(call[0].dtype(), " and ", type, " differ in width"));
  return call[0].reinterpret(type);
}

Data bitwiseNot(const Call& call) {
  return call[0] ^ call.wrap(call.builder().full(Scalar::ofInteger(call[0].dtype(), -1), {}));
}

}  // namespace

void addElementwise(OperatorTable& table) {
  using enum ScalarOp;
  table.addArithmetic({
      {"Abs", unary<Abs>},
      {"Add", binary<Add>},
      {"Ceil", unary<Ceil>},
      {"Div", binary<Div>},
      {"Equal", binary<Equal>},
      {"Erf", [](const Call& call) -> Data { return erf(call[0]); }},
      {"Exp", unary<Exp>},
      {"Floor", unary<Floor>},
      {"Greater", swapped<Less>},
      {"GreaterOrEqual", swapped<LessEqual>},
      {"IsInf", isInfinite},
      {"IsNaN", [](const Call& call) -> Data { return isNan(call[0]); }},
      {"Less", binary<Less>},
      {"LessOrEqual", binary<LessEqual>},
      {"Log", unary<Log>},
      {"Max", variadic<Max>},
      {"Mean", mean},
      {"Min", variadic<Min>},
      {"Mod", modulo},
      {"Mul", binary<Mul>},
      {"Neg", unary<Neg>},
      {"Pow", power},
      {"Reciprocal", [](const Call& call) -> Data { return 1 / call[0]; }},
      {"Round", unary<Round>},
      {"Sign", sign},
      {"Sqrt", unary<Sqrt>},
      {"Sub", binary<Sub>},
      {"Sum", variadic<Add>},
  });
  table.add({
      {"And", binary<And>},
      {"BitCast", bitCast},
      {"BitShift", bitShift},
      {"BitwiseAnd", binary<And>},
      {"BitwiseNot", bitwiseNot},
      {"BitwiseOr", binary<Or>},
      {"BitwiseXor", binary<Xor>},
      {"Cast", [](const Call& call) -> Data { return cast(call, elementTypeOf(call.integer("to"))); }},
      {"CastLike", [](const Call& call) -> Data { return cast(call, call[1].dtype()); }},
      {"Not", [](const Call& call) -> Data { return !call[0]; }},
      {"Or", binary<Or>},
      {"Where", [](const Call& call) -> Data { return where(call[0], call[1], call[2]); }},
      {"Xor", binary<Xor>},
  });
}

}  // namespace ingot::frontend
