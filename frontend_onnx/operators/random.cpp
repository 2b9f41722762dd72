// Random operators. An element is a hash of the node's key, the turns of enclosing loops and its position, so kernels
// need no generator state, and every target draws the same bits.
#include <bit>
#include <numbers>

#include "compiler/graph/random_key.hpp"
#include "frontend_onnx/operators/table.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {
namespace {

Array word(Builder& builder, uint64_t bits) { return {builder, builder.full({DType::U64, bits}, {})}; }

/// Its `seed`, or else its place in the model mixed with the call's key.
Array keyOf(const Call& call) {
  Builder& builder = call.builder();
  if (call.has("seed")) return word(builder, std::bit_cast<uint32_t>(call.get<float>("seed")));
  // FNV-1a, which unlike std::hash is the same in every build of the compiler.
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : call.scope().path()) hash = (hash ^ byte) * 0x100000001b3;
  return word(builder, hash) ^ call.wrap(builder.iota({}, randomKey())).cast(DType::U64);
}

/// Float32 in [0, 1). Each stream is independent of the node's others.
Array uniform(const Call& call, const Shape& shape, int64_t stream = 0) {
  Builder& builder = call.builder();
  Array key = keyOf(call);
  for (const Expr counter : concatenated(call.scope().import().turns, {stream})) key = splitMix(key, key.like(counter));
  const Array bits = splitMix(key, call.wrap(builder.iota(shape, flatten(anyIndex(shape), shape))));
  return apply(ScalarOp::ShiftRight, bits, 40).cast(DType::I32).cast(DType::F32) * 0x1p-24;
}

Array uniformValues(const Call& call, const Shape& shape) {
  return uniform(call, shape) * (call.real("high", 1) - call.real("low", 0)) + call.real("low", 0);
}

/// Box and Muller's transform.
Array normalValues(const Call& call, const Shape& shape) {
  const Array radius = sqrt(log(1 - uniform(call, shape, 0)) * -2);
  return radius * cos(uniform(call, shape, 1) * (2 * std::numbers::pi)) * call.real("scale", 1) + call.real("mean", 0);
}

template <auto draw>
Data shaped(const Call& call) {
  return draw(call, shapeOf(call.integers("shape"))).cast(call.elementType("dtype", DType::F32));
}

template <auto draw>
Data like(const Call& call) {
  return draw(call, call[0].shape()).cast(call.elementType("dtype", call[0].dtype()));
}

Array bernoulliValues(const Call& call, const Shape& shape) { return uniform(call, shape) < call[0].cast(DType::F32); }

Data multinomial(const Call& call) {
  const Array logits = call.input(0, 2).cast(DType::F32);
  const Array totals = stack({exp(logits - logits.reduce(ScalarOp::Max, {1})).scan(ScalarOp::Add, 1)}, 1);
  const Array targets =
      uniform(call, {logits.size(0), call.integer("sample_size", 1), 1}) * totals.reduce(ScalarOp::Max, {2});
  return (totals <= targets).cast(DType::I32).sum({2}).without({2}).cast(call.elementType("dtype", DType::I32));
}

}  // namespace

void addRandom(OperatorTable& table) {
  const OperatorTable::Entries entries = {
      {"Bernoulli", like<bernoulliValues>},     {"Multinomial", multinomial},
      {"RandomNormal", shaped<normalValues>},   {"RandomNormalLike", like<normalValues>},
      {"RandomUniform", shaped<uniformValues>}, {"RandomUniformLike", like<uniformValues>},
  };
  table.add(entries, Operator::Kind::Random);
}

}  // namespace ingot::frontend
