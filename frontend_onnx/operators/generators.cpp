// Operators that make a tensor from attributes and sizes.
#include <cmath>

#include "compiler/graph/folding.hpp"
#include "frontend_onnx/operators/precise_type.hpp"
#include "frontend_onnx/operators/table.hpp"

namespace ingot::frontend {
namespace {

Data constant(const Call& call) {
  if (call.has("value_int"))
    return call.wrap(call.builder().constant(Tensor::of(Scalar::ofInteger(DType::I64, call.integer("value_int")))));
  if (call.has("value_float")) return call.wrap(call.builder().scalar(DType::F32, call.get<float>("value_float")));
  if (call.has("value_ints")) return call.listOf(call.integers("value_ints"));
  if (call.has("value_floats")) return call.listOf(call.get<Reals>("value_floats"));
  if (call.has("value_string"))
    return {labelled(call.listOf(Integers{0}).scalar(), {call.get<std::string>("value_string")})};
  const char* const name = call.has("sparse_value")    ? "sparse_value"
                           : call.has("value_strings") ? "value_strings"
                                                       : "value";
  if (!call.has(name) || !std::holds_alternative<Names>(call.attributes().at(name).value))
    return call.wrap(call.builder().constant(call.get<StoredTensor>(name)()));
  const auto& strings = call.get<Names>(name);
  return {labelled(arange(call.builder(), std::ssize(strings)), strings)};
}

Data constantOfShape(const Call& call) {
  const Tensor value = call.has("value") ? call.get<StoredTensor>("value")() : Tensor(DType::F32, {});
  expectLength(value.count(), 1, "element in its value");
  return call.wrap(call.builder().full(value.get(0), call.shape(0)));
}

Data shape(const Call& call) {
  const Array x = call[0];
  const auto rank = static_cast<int64_t>(x.rank());
  const auto clamped = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamped(call.integer("start", 0));
  const int64_t end = std::max(start, clamped(call.integer("end", rank)));
  return call.wrap(call.builder().sizes(x.sizes(start, end), {end - start}));
}

/// The one element of a tensor, if it follows from sizes alone.
std::optional<Expr> knownInteger(const Array& x) {
  const auto elements = foldSizes(*x.node);
  return elements ? std::optional(elements->front()) : std::nullopt;
}

/// ceil((limit - start) / delta) as int64, where a float32 quotient might round to a whole number that it is just
/// above.
Array stepsToCover(const Call& call, const Array& start, const Array& limit, const Array& delta) {
  const bool isReal = isFloat(start.dtype());
  const DType type = isReal ? preciseType(call, start.dtype()) : DType::I64;
  const Array distance = isReal ? (limit - start).cast(type) : limit.cast(type) - start.cast(type);
  const Array step = delta.cast(type);
  if (type == DType::F64) return ceil(distance / step).cast(DType::I64);
  const Array rest = distance % step;
  const Array whole = (isReal ? floor((distance - rest) / step + 0.5) : distance / step).cast(DType::I64);
  Array fallsShort = where(step > 0, rest > 0, rest < 0);
  if (isReal) fallsShort = fallsShort & (abs(step) < HUGE_VAL);
  return where(equals(step, 0), kMaxDimension + 1, whole + fallsShort.cast(DType::I64));
}

Data range(const Call& call) {
  Builder& builder = call.builder();
  // Each element is worked out on its own, in float32 or better, so no error builds up.
  call.disregard({"stash_type"});
  const Array start = call[0].scalar();
  const Array limit = call[1].scalar();
  const Array delta = call[2].scalar();
  const auto [first, end, step] = std::tuple(knownInteger(start), knownInteger(limit), knownInteger(delta));
  if (step == 0) throw UserError("its step is 0");
  if (first && end && step && step->isConstant()) {
    const int64_t direction = step->value() < 0 ? -1 : 1;
    const Expr count = builder.knownMax(ceilDiv((*end - *first) * direction, *step * direction), 0);
    return call.wrap(builder.iota({count}, *first + Expr::index(0, count) * *step, start.dtype()));
  }
  const Expr count = builder.readSizes(stepsToCover(call, start, limit, delta), {0, kMaxSizeValue})[0];
  builder.require(lessEqual(count, kMaxDimension), "the range is too long, or its step is 0");
  return start + arange(builder, count, start.dtype()) * delta;
}

Data eyeLike(const Call& call) {
  const Array x = call.input(0, 2);
  const Index index = anyIndex(x.shape());
  const Expr onDiagonal = equal(index[1] - index[0], call.integer("k", 0));
  return x.with(call.builder().iota(x.shape(), onDiagonal, DType::Bool)).cast(call.elementType("dtype", x.dtype()));
}

Data oneHot(const Call& call) {
  const Array indices = call[0].cast(DType::I64);
  const size_t axis = call.axis(indices.rank() + 1, -1);
  const Expr depth = call.builder().readSizes(call[1].scalar().cast(DType::I64))[0];
  call.builder().require(lessEqual(1, depth), "its depth must be positive");
  const Array values = call[2].flattened();
  call.builder().requireEqual(values.count(), 2, "the number of its values and 2");
  const Array hot = stack({where(indices < 0, indices + depth, indices)}, axis);
  const Array classes = hot.broadcastTo(placed(hot.shape(), {axis}, {depth})).positions(axis);
  return where(equals(hot, classes), values.at(0, 1), values.at(0, 0));
}

}  // namespace

void addGenerators(OperatorTable& table) {
  table.add({
      {"Constant", constant},
      {"ConstantOfShape", constantOfShape},
      {"EyeLike", eyeLike},
      {"OneHot", oneHot},
      {"Shape", shape},
      {"Size", [](const Call& call) -> Data { return call.wrap(call.builder().iota({}, call[0].count())); }},
  });
  table.addArithmetic({{"Range", range}});
}

}  // namespace ingot::frontend
