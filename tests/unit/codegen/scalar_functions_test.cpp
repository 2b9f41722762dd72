// Every scalar function, on every type that it takes, against applyScalar.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cfloat>
#include <cmath>
#include <random>

#include "compiler/graph/builder.hpp"
#include "compiler/graph/evaluator.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/driver/pipeline.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

using enum DType;

constexpr std::array kTypes = {F32, F64, F16, BF16, U8, I8, U16, I16, U32, I32, U64, I64, Bool};

std::vector<Scalar> awkwardValues(DType type) {
  std::vector<Scalar> values = {Scalar::lowest(type), Scalar::highest(type)};
  for (const double size : {0.0, 1e-42, 3e-8, 6.1e-5, 0.5,   1.0,   1.00048828125, 1.5,     2.0,     2.5, 3.0,  7.0,
                            8.0, 31.0,  64.0, 88.5,   100.0, 255.0, 709.0,         65519.0, 65520.0, 3e9, 1e19, 3e38}) {
    for (const double value : {size, -size}) addUnique(values, Scalar::ofReal(type, value));
  }
  if (isFloat(type)) values.push_back(Scalar::ofReal(type, NAN));
  return values;
}

Tensor tensorOf(const std::vector<Scalar>& values, const std::vector<int64_t>& shape) {
  Tensor tensor(values[0].type, shape);
  for (int64_t k = 0; k < tensor.count(); ++k) tensor.set(k, values[k]);
  return tensor;
}

Value inputFor(Builder& builder, const Tensor& tensor) {
  const Shape shape = shapeOf(tensor.shape());
  return builder.input({"x" + std::to_string(tensor.shape().size()), shape}, {tensor.type(), shape});
}

/// Results that are only ever rounded once must be exact.
void compare(Builder& builder, const Values& outputs, const std::vector<std::string>& names,
             const std::vector<Tensor>& inputs, Target target = Target::Cpu) {
  const Graph graph = builder.finish(names, outputs);
  const std::vector<Tensor> expected = evaluate(graph, inputs);
  std::vector<Tensor> actual;
  try {
    const CompiledModel compiled = compileGraph(graph, {.target = target, .verify = true});
    actual = PackageSession(compiled, {.threads = 1, .cacheFolder = ""}).run(inputs);
  } catch (const MissingDevice& missing) {
    SKIP(missing.what());
  }
  for (size_t k = 0; k < outputs.size(); ++k) {
    const auto* map = outputs[k].as<op::Map>();
    Tolerance tolerance;
    if (map != nullptr && isTranscendental(map->function)) {
      tolerance = outputs[k].dtype() == F32 ? Tolerance{5 * FLT_EPSILON, 2 * FLT_TRUE_MIN} : Tolerance{1e-12, 1e-320};
    }
    // WebGPU may take a subnormal number for 0.
    if (target == Target::WebGpu && isFloat(outputs[k].dtype())) tolerance.absolute = FLT_MIN;
    INFO(names[k] << " of " << inputs[0].type() << " on target " << static_cast<int>(target));
    CHECK(findMismatch(actual[k], expected[k], tolerance).value_or("agrees") == "agrees");
  }
}

void compareOnAwkwardValues(Target target) {
  const auto exists = [&](DType type) { return type != F64 || target != Target::WebGpu; };
  for (const DType type : kTypes) {
    if (!exists(type)) continue;
    const std::vector<Scalar> values = filtered(awkwardValues(type), [&](Scalar value) {
      return target != Target::WebGpu || !isFloat(type) ||
             std::fpclassify(static_cast<float>(value.real())) != FP_SUBNORMAL;
    });
    const std::vector<Tensor> inputs = {tensorOf(values, {std::ssize(values)}),
                                        tensorOf(values, {std::ssize(values), 1})};
    Builder builder;
    const Values operands = mapped(inputs, [&](const Tensor& tensor) { return inputFor(builder, tensor); });
    Values outputs;
    std::vector<std::string> names;
    for (uint8_t number = 0; number < static_cast<uint8_t>(ScalarOp::Cast); ++number) {
      const auto function = static_cast<ScalarOp>(number);
      if (!acceptsOperand(function, type)) continue;
      outputs.push_back(builder.map(function, picked(operands, counting(arityOf(function)))));
      names.push_back(text(function));
    }
    for (const DType result : kTypes) {
      if (!exists(result)) continue;
      outputs.push_back(builder.cast(operands[0], result));
      names.push_back(text("cast to ", result));
    }
    compare(builder, outputs, names, inputs, target);
  }
}

void compareAcrossRanges(Target target) {
  std::vector<Scalar> values;
  for (int k = -60'000; k <= 60'000; ++k) values.push_back(Scalar::ofReal(F32, std::pow(k / 12'500.0, 3)));
  const Tensor sweep = tensorOf(values, {std::ssize(values)});
  Builder builder;
  const Value x = inputFor(builder, sweep);
  constexpr std::array kFunctions = {ScalarOp::Exp, ScalarOp::Log, ScalarOp::Erf, ScalarOp::Tanh,
                                     ScalarOp::Sin, ScalarOp::Cos, ScalarOp::Atan};
  compare(builder, mapped(kFunctions, [&](ScalarOp function) { return builder.map(function, {x}); }),
          mapped(kFunctions, [](ScalarOp function) { return text(function); }), {sweep}, target);
}

}  // namespace

TEST_CASE("Compiled scalar functions and casts agree with their definitions on awkward values") {
  compareOnAwkwardValues(Target::Cpu);
}

TEST_CASE("Transcendental functions are accurate across their ranges") {
  compareAcrossRanges(GENERATE(Target::Cpu, Target::OpenCl));
}

// Hidden so that it has a process to itself: PoCL and lavapipe bring different releases of LLVM, which clash.
TEST_CASE("Scalar functions on WebGPU", "[.][webgpu]") {
  compareOnAwkwardValues(Target::WebGpu);
  compareAcrossRanges(Target::WebGpu);
}

TEST_CASE("Devices take powers, remainders and sines of float32 without float64") {
  std::mt19937_64 random(1);
  const auto drawn = [&](double lowest, double highest, bool isExponent) {
    return tensorOf(mapped(counting(300),
                           [&](size_t) {
                             const double value = std::uniform_real_distribution(lowest, highest)(random);
                             return Scalar::ofReal(F32, isExponent ? std::exp2(value) : value);
                           }),
                    isExponent ? std::vector<int64_t>{300} : std::vector<int64_t>{300, 1});
  };
  for (const auto& [reach, mostExponent] : {std::pair(0.01, 8000.0), {3.0, 40.0}, {60.0, 2.0}, {126.0, 0.9}}) {
    const std::vector<Tensor> inputs = {drawn(-reach, reach, true), drawn(-mostExponent, mostExponent, false)};
    Builder builder;
    const Values x = mapped(inputs, [&](const Tensor& tensor) { return inputFor(builder, tensor); });
    compare(builder,
            {builder.map(ScalarOp::Pow, x), builder.map(ScalarOp::Rem, x), builder.map(ScalarOp::Sqrt, {x[0]}),
             builder.map(ScalarOp::Sin, {x[0]}), builder.map(ScalarOp::Cos, {x[0]})},
            {"pow", "rem", "sqrt", "sin", "cos"}, inputs, Target::OpenCl);
  }
}

TEST_CASE("Sine and cosine of float64 are right at every exponent") {
  std::vector<Scalar> values;
  for (int exponent = 0; exponent < 1024; ++exponent) {
    for (const double mantissa : {1.0, -1.2345678901234567, 1.9999999999999998})
      values.push_back(Scalar::ofReal(F64, std::ldexp(mantissa, exponent)));
  }
  const Tensor sweep = tensorOf(values, {std::ssize(values)});
  Builder builder;
  const Value x = inputFor(builder, sweep);
  compare(builder, {builder.map(ScalarOp::Sin, {x}), builder.map(ScalarOp::Cos, {x})}, {"sin", "cos"}, {sweep});
}

TEST_CASE("Erf and tanh reach exactly 1, so that GELU of a large negative value is 0") {
  const Tensor large = tensorOf({Scalar::ofReal(F32, -10), Scalar::ofReal(F32, -1e30), Scalar::ofReal(F32, 12)}, {3});
  for (const ScalarOp function : {ScalarOp::Erf, ScalarOp::Tanh}) {
    Builder builder;
    const Graph graph = builder.finish({"y"}, {builder.map(function, {inputFor(builder, large)})});
    const Tensor result = PackageSession(compileGraph(graph, {}), {.threads = 1}).run({large})[0];
    for (int64_t k = 0; k < large.count(); ++k) CHECK(result.get(k).real() == std::copysign(1, large.get(k).real()));
  }
}

}  // namespace ingot::test
