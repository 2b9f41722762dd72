// GPU kernels, run in the interpreter.
#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/builder.hpp"
#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/codegen/forced_options.hpp"
#include "tests/unit/codegen/random_graph.hpp"
#include "tests/unit/interpreter/interpreter.hpp"
#include "tests/unit/seeds.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

using Options = std::map<std::string, int64_t>;

void compare(const Graph& graph, const LoweredModel& model, size_t processor, uint64_t seed, double tolerance) {
  std::mt19937_64 random(seed);
  const std::vector<Tensor> inputs = randomInputs(graph, random);
  const std::vector<Tensor> expected = evaluate(graph, inputs);
  const std::vector<Tensor> actual = interpret(model, processor, inputs);
  for (size_t k = 0; k < expected.size(); ++k) {
    INFO("output " << k << ": " << describeType(expected[k]));
    CHECK(findMismatch(actual[k], expected[k], {tolerance, tolerance}).value_or("agrees") == "agrees");
  }
}

void compareRandomGraphs(const std::vector<uint64_t>& seeds) {
  constexpr std::array kPrecisions = {Precision::Full, Precision::Full, Precision::F16, Precision::Tf32,
                                      Precision::F16};
  for (const uint64_t seed : seeds) {
    const Graph graph = randomGraph(seed);
    INFO("seed " << seed << '\n' << graph);
    const Precision precision = kPrecisions[seed % kPrecisions.size()];
    CompileOptions options{.target = Target::Cuda, .precision = precision, .verify = true};
    if (seed % 5 == 0) options.target = Target::OpenCl;
    if (seed % 2 == 0) options.randomOptionsSeed = seed;
    const LoweredModel model = lowerGraph(graph, options);
    compare(graph, model, seed % 3 == 0 ? model.kernels.size() - 1 : 0, seed,
            precision == Precision::Full ? 1e-4 : 1e-2);
  }
}

struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  bool transposedLhs = false;
  bool transposedRhs = false;
  bool constantRhs = false;
};

/// Floats are multiples of 1/16, which every factor type holds exactly.
Graph graphOf(const Product& product, DType leftType, DType rightType) {
  Builder builder;
  std::mt19937_64 random(product.depth);
  const auto factor = [&](const std::string& name, DType type, int64_t extent, bool transposed, bool constant) {
    const Shape shape = transposed ? Shape{product.depth, extent} : Shape{extent, product.depth};
    const Value stored = constant ? builder.constant(randomTensor(type, staticSizes(shape), random))
                                  : builder.input({name, shape}, {type, shape});
    const Value wide = builder.cast(stored, isStorageOnly(type) ? DType::F32 : type);
    return transposed ? builder.transpose(wide, {1, 0}) : wide;
  };
  const Value lhs = factor("a", leftType, product.rows, product.transposedLhs, false);
  const Value rhs = factor("b", rightType, product.columns, product.transposedRhs, product.constantRhs);
  return builder.finish(
      {"y"}, {builder.contract(lhs, {0, 2}, rhs, {1, 2}, {product.rows, product.columns, product.depth}, 2)});
}

Graph graphOf(const Product& product, DType type) { return graphOf(product, type, type); }

bool uses(const kernel::Kernels& kernels, kernel::Op op) {
  return std::ranges::any_of(kernels, [&](const kernel::Kernel& kernel) {
    return std::ranges::find(kernel.instructions, op, &kernel::Instruction::op) != kernel.instructions.end();
  });
}

void checkProducts(DType type, const Options& forced, const std::vector<kernel::Op>& expected) {
  uint64_t seed = 0;
  for (const Product product :
       {Product{70, 40, 264}, {72, 88, 80, true, true}, {24, 136, 136, false, true, true}, {8, 24, 456, true}}) {
    const Graph graph = graphOf(product, type);
    INFO(graph);
    const LoweredModel model = lowerForcing(graph, {.target = Target::Cuda,
                                                    .precision = type == DType::F32 ? Precision::Tf32 : Precision::Full,
                                                    .verify = true,
                                                    .randomOptionsSeed = ++seed,
                                                    .forcedOptions = forced});
    for (const kernel::Op op : expected) CHECK(uses(model.kernels[0], op));
    compare(graph, model, 0, seed, 0);
  }
}

}  // namespace

TEST_CASE("Random graphs give the evaluator's results on GPUs") { compareRandomGraphs(counting(2000, 2090)); }

// This seed draws attention whose values have one column.
TEST_CASE("Copies past a factor of one line stay aligned") { compareRandomGraphs({803348}); }

TEST_CASE("GPUs decode each form of weights as the processor does") {
  uint64_t seed = 0;
  for (const char* form : {"bf16", "int8", "int8:16:affine", "int4", "mxfp8", "mxfp4", "ternary", "ternary:sparse"}) {
    for (const Product product : {Product{1, 24, 136, false, false, true}, {20, 40, 77, false, true, true}}) {
      const Graph graph = graphOf(product, DType::F32);
      std::mt19937_64 random(++seed);
      const std::vector<Tensor> inputs = randomInputs(graph, random);
      CompileOptions options{.weights = WeightForm::parse(form), .verify = true};
      const Tensor expected = PackageSession(compileGraph(graph, options), {.threads = 1}).run(inputs)[0];
      options.target = Target::Cuda;
      INFO(form << '\n' << graph);
      CHECK(relativeError(interpret(lowerGraph(graph, options), 0, inputs)[0], expected) < 1e-5);
      // Tensor cores take these weights widened to float16.
      options.precision = Precision::F16;
      options.forcedOptions = {{"by rows", 0}};
      const LoweredModel model = lowerGraph(graph, options);
      CHECK(relativeError(interpret(model, 1, inputs)[0], expected) < 1e-3);
      const bool takesFragments = product.rows > 1 ? !options.weights->sparse : form == std::string("int4");
      CHECK(uses(model.kernels[1], kernel::Op::MultiplyFragments) == takesFragments);
    }
  }
}

TEST_CASE("Tensor cores take 4-bit codes from registers") {
  uint64_t seed = 0;
  for (const char* form : {"int4", "int4:16:affine", "int4:channel"}) {
    for (const Product product : {Product{1, 40, 2208, false, false, true},
                                  {3, 16, 64, false, true, true},
                                  {37, 70, 416, false, false, true},
                                  {9, 24, 96, true, false, true}}) {
      const Graph graph = graphOf(product, DType::F32);
      std::mt19937_64 random(++seed);
      const std::vector<Tensor> inputs = randomInputs(graph, random);
      CompileOptions options{.weights = WeightForm::parse(form), .verify = true};
      const Tensor expected = PackageSession(compileGraph(graph, options), {.threads = 1}).run(inputs)[0];
      options.target = Target::Cuda;
      options.precision = Precision::F16;
      options.forcedOptions = {{"four bits", 1}};
      if (seed % 3 != 0) options.randomOptionsSeed = seed;
      INFO(form << '\n' << graph);
      CHECK(relativeError(interpret(lowerForcing(graph, options), 0, inputs)[0], expected) < 1e-3);
    }
  }
}

TEST_CASE("Tensor cores take a model's own 4-bit codes, and keep an infinity") {
  constexpr int64_t kColumns = 24;
  constexpr int64_t kBlock = 32;
  for (const auto& [rows, depth, slices] : {std::tuple{1, 4128, 16}, {1, 4160, 2}, {5, 2080, 1}}) {
    for (const bool hasZeros : {false, true}) {
      Builder builder;
      std::mt19937_64 random(rows);
      const auto drawn = [&](DType type, int64_t block) {
        const Shape shape = {kColumns, depth};
        const Index at = anyIndex(shape);
        const Value table = builder.view(builder.constant(randomTensor(type, {kColumns, depth / block}, random)), shape,
                                         {.index = {at[0], floorDiv(at[1], block)}});
        return type == DType::U4 ? builder.add(op::Map{ScalarOp::Reinterpret}, {table}, {DType::U8, shape}) : table;
      };
      const Value codes = builder.cast(drawn(DType::U4, 1), DType::I32);
      const Value zeros = hasZeros ? builder.cast(drawn(DType::U4, kBlock), DType::I32)
                                   : builder.full(Scalar::ofInteger(DType::I32, 8), codes.shape());
      const Value weights = builder.map(
          ScalarOp::Mul,
          {builder.cast(builder.map(ScalarOp::Sub, {codes, zeros}), DType::F32), drawn(DType::F32, kBlock)});
      const Value x = builder.cast(builder.input({"x", {rows, depth}}, {DType::F16, {rows, depth}}), DType::F32);
      const Graph graph =
          builder.finish({"y"}, {builder.contract(x, {0, 2}, weights, {1, 2}, {rows, kColumns, depth}, 2)});
      INFO(graph);
      const LoweredModel model = lowerForcing(graph, {.target = Target::Cuda,
                                                      .precision = Precision::F16,
                                                      .verify = true,
                                                      .forcedOptions = {{"four bits", 1}, {"slices", slices}}});
      std::vector<Tensor> inputs = randomInputs(graph, random);
      CHECK(relativeError(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0]) < 1e-3);
      inputs[0].set(45, Scalar::highest(DType::F16));
      CHECK(findMismatch(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0], {1e-3, 1e-1}).value_or("agrees") ==
            "agrees");
    }
  }
}

// Hidden because it is for many seeds: see docs/testing.md.
TEST_CASE("Many random graphs on GPUs", "[.][long]") { compareRandomGraphs(requestedSeeds()); }

TEST_CASE("Warps multiply on tensor cores, fed by asynchronous copies") {
  for (const DType type : {DType::F16, DType::BF16, DType::F32})
    checkProducts(type, {{"engine", 1}}, {kernel::Op::MultiplyFragments});
}

TEST_CASE("Threads multiply what tensor cores cannot") {
  for (const DType type : {DType::F64, DType::I32, DType::I64, DType::I8}) checkProducts(type, {}, {});
}

TEST_CASE("Warpgroups multiply on tensor cores") {
  using enum kernel::Op;
  checkProducts(DType::F16, {{"engine", 2}, {"crews", 0}, {"rows", 64}, {"copy engine", 1}}, {MultiplyTiles, CopyTile});
  checkProducts(DType::BF16, {{"engine", 2}, {"crews", 0}, {"rows", 128}, {"copy engine", 0}},
                {MultiplyTiles, CopyAsync});
}

TEST_CASE("Warpgroups multiply float32 in parts") {
  uint64_t seed = 0;
  for (const DType right : {DType::F32, DType::F16, DType::BF16}) {
    for (const Product product : {Product{70, 40, 264}, {40, 88, 277, true, true}, {24, 136, 256, false, true, true}}) {
      const Graph graph = graphOf(product, DType::F32, right);
      INFO(graph);
      const LoweredModel model = lowerForcing(
          graph,
          {.target = Target::Cuda, .verify = true, .randomOptionsSeed = ++seed, .forcedOptions = {{"engine", 2}}});
      CHECK(uses(model.kernels[0], kernel::Op::MultiplyTiles));
      CHECK(!uses(model.kernels[1], kernel::Op::MultiplyFragments));
      for (const size_t processor : {0, 1}) compare(graph, model, processor, seed, 0);
    }
  }
}

TEST_CASE("Parts keep every digit of factors of any size, and an infinity") {
  const Graph graph = graphOf({20, 24, 260}, DType::F32);
  const LoweredModel model = lowerForcing(graph, {.target = Target::Cuda, .forcedOptions = {{"engine", 2}}});
  for (const auto& [left, right] : {std::pair{1.0, 1.0}, {1e-42, 1e20}, {1e-20, 1e35}, {1e14, 1e14}}) {
    std::mt19937_64 random(1);
    std::uniform_real_distribution<double> unit(0.5, 1);
    std::vector<Tensor> inputs = randomInputs(graph, random);
    for (const auto& [input, scale] : {std::pair{&inputs[0], left}, {&inputs[1], right}}) {
      for (int64_t k = 0; k < input->count(); ++k) input->set(k, Scalar::ofReal(DType::F32, scale * unit(random)));
    }
    inputs[0].set(150, Scalar::highest(DType::F32));
    inputs[1].set(799, Scalar::ofReal(DType::F32, NAN));
    INFO(left << " by " << right);
    CHECK(findMismatch(interpret(model, 0, inputs)[0], evaluate(graph, inputs)[0], {.relative = 1e-6, .absolute = 0})
              .value_or("agrees") == "agrees");
  }
}

TEST_CASE("An infinity at the edge of a tile stays in its row or column") {
  for (const Product product : {Product{70, 40, 72}, {24, 36, 77, true, true}, {1, 24, 77}}) {
    const Graph graph = graphOf(product, DType::F16);
    std::mt19937_64 random(1);
    std::vector<Tensor> inputs = randomInputs(graph, random);
    for (Tensor& input : std::span(inputs).subspan(product.rows == 1 ? 1 : 0))
      input.set(input.count() - 1, Scalar::highest(DType::F16));
    const Tensor expected = evaluate(graph, inputs)[0];
    for (const int64_t engine : {1, 2}) {
      const LoweredModel model = lowerGraph(graph, {.target = Target::Cuda, .forcedOptions = {{"engine", engine}}});
      CHECK(findMismatch(interpret(model, 0, inputs)[0], expected, {}).value_or("agrees") == "agrees");
    }
  }
}

TEST_CASE("Tensor cores multiply bytes") {
  using enum kernel::Op;
  const std::vector<std::tuple<Options, Product, std::vector<kernel::Op>>> cases = {
      {{{"engine", 1}}, {70, 40, 272}, {MultiplyFragments, CopyAsync}},
      {{{"engine", 1}}, {24, 33, 203, true, true}, {MultiplyFragments}},
      {{{"engine", 2}, {"crews", 0}, {"rows", 64}, {"copy engine", 1}},
       {70, 136, 400, false, true, true},
       {MultiplyTiles, CopyTile}},
      {{{"engine", 2}, {"rows", 128}, {"copy engine", 0}},
       {130, 24, 136, true, false, true},
       {MultiplyTiles, CopyAsync}},
      {{{"engine", 2}, {"rows", 64}, {"columns", 32}, {"crews", 2}}, {130, 72, 400, false, false, true}, {Exchange}},
      {{}, {1, 24, 203, false, true, true}, {Exchange}}};
  uint64_t seed = 0;
  for (const auto& [forced, product, expected] : cases) {
    for (const DType left : {DType::U8, DType::I8}) {
      const Graph graph = graphOf(product, left, kernel::rightFactorFor(left));
      INFO(graph);
      const LoweredModel model = lowerForcing(
          graph, {.target = Target::Cuda, .verify = true, .randomOptionsSeed = ++seed, .forcedOptions = forced});
      for (const kernel::Op op : expected) CHECK(uses(model.kernels[0], op));
      compare(graph, model, 0, seed, 0);
    }
  }
}

TEST_CASE("Tensor cores sum in float16 for no more products than they may") {
  // Beside 1024 * 32, a float16 sum loses the 8 that each 16 later products add. A block loses only its own.
  constexpr int64_t kDepth = 512;
  const auto filled = [](const std::vector<int64_t>& shape, double first, double others) {
    Tensor tensor(DType::F32, shape);
    for (int64_t k = 0; k < tensor.count(); ++k)
      tensor.set(k, Scalar::ofReal(DType::F32, k % kDepth == 0 ? first : k % kDepth < 16 ? 0 : others));
    return tensor;
  };
  Builder builder;
  const Value x = builder.input({"x", {20, kDepth}}, {DType::F32, {20, kDepth}});
  const Value weights = builder.constant(filled({24, kDepth}, 32, 0.5));
  const Graph graph = builder.finish({"y"}, {builder.contract(x, {0, 2}, weights, {1, 2}, {20, 24, kDepth}, 2)});
  for (const int64_t engine : {1, 2}) {
    for (const auto& [accumulation, steps] :
         {std::pair{"f32", 16}, {"f16", 512}, {"f16:8", 16}, {"f16:40", 32}, {"f16:64", 64}, {"f16:200", 192}}) {
      INFO("engine " << engine << ", " << accumulation);
      const LoweredModel model =
          lowerForcing(graph, {.target = Target::Cuda,
                               .precision = Precision::F16,
                               .accumulation = Accumulation::parse(accumulation),
                               .verify = true,
                               .forcedOptions = {{"engine", engine}, {"rows", 64}, {"slices", 1}, {"depth", 64}}});
      const Tensor sums = interpret(model, 0, {filled({20, kDepth}, 1024, 1)})[0];
      CHECK(sums.get(sums.count() - 1).real() == 32768 + (0.5 * (kDepth - steps)));
    }
  }
}

TEST_CASE("Crews take tiles in turn") {
  for (const Product product : {Product{200, 136, 264}, {264, 72, 200, true, true, true}}) {
    const Graph graph = graphOf(product, DType::F16);
    for (const auto& [crews, rows] : {std::pair{1, 128}, {1, 256}, {2, 64}, {2, 128}}) {
      INFO(crews << " crews, " << rows << " rows");
      const Options forced = {{"engine", 2}, {"crews", crews}, {"rows", rows}, {"columns", 32}, {"stages", 4}};
      const LoweredModel model = lowerForcing(graph, {.target = Target::Cuda, .verify = true, .forcedOptions = forced});
      CHECK(uses(model.kernels[0], kernel::Op::KeepRegisters));
      compare(graph, model, 0, 1, 0);
    }
  }
}

TEST_CASE("The interpreter notices each missing signal between crews") {
  const Graph graph = graphOf({256, 64, 400}, DType::F16);
  const Options forced = {{"engine", 2}, {"crews", 2}, {"rows", 64}, {"columns", 32}, {"stages", 4}};
  const LoweredModel sound = lowerForcing(graph, {.target = Target::Cuda, .forcedOptions = forced});
  size_t removed = 0;
  for (const size_t id : counting(sound.kernels[0][0].instructions.size())) {
    if (!contains(std::array{kernel::Op::AwaitSignal, kernel::Op::Arrive}, sound.kernels[0][0].instructions[id].op))
      continue;
    INFO("instruction " << id);
    LoweredModel model = sound;
    for (kernel::Instruction& instruction : model.kernels[0][0].instructions) {
      for (kernel::Body& body : instruction.bodies) removed += std::erase(body, id);
    }
    std::mt19937_64 random(1);
    CHECK_THROWS_AS(interpret(model, 0, randomInputs(graph, random)), InternalError);
  }
  CHECK(removed == 6);
}

TEST_CASE("The interpreter notices a missing wait") {
  const Graph graph = graphOf({16, 32, 264}, DType::F16);
  using enum kernel::Op;
  for (const kernel::Op wait : {Barrier, AwaitCopies, AwaitInputs, PublishScratch, AwaitMultiplies}) {
    LoweredModel model = lowerForcing(
        graph, {.target = Target::Cuda, .forcedOptions = {{"engine", 2}, {"crews", 0}, {"copy engine", 0}}});
    kernel::Kernel& kernel = model.kernels[0][0];
    const auto isWait = [&](kernel::Id id) { return kernel.instructions[id].op == wait; };
    std::erase_if(kernel.body, isWait);
    for (kernel::Instruction& instruction : kernel.instructions) {
      for (kernel::Body& body : instruction.bodies) std::erase_if(body, isWait);
    }
    std::mt19937_64 random(1);
    CHECK_THROWS_AS(interpret(model, 0, randomInputs(graph, random)), InternalError);
  }
}

}  // namespace ingot::test
