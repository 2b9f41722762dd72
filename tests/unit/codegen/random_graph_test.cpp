#include "tests/unit/codegen/random_graph.hpp"

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/builder.hpp"
#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/printer.hpp"
#include "tools/driver/pipeline.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

/// Returns how many of the launches were chains.
int compareWithEvaluator(uint64_t firstSeed, uint64_t count, bool randomOptions, Target target = Target::Cpu,
                         Repertoire repertoire = Repertoire::Wide, Precision precision = Precision::Full) {
  const double tolerance = precision == Precision::Full ? 1e-4 : 1e-2;
  int chains = 0;
  for (uint64_t seed = firstSeed; seed < firstSeed + count; ++seed) {
    const Graph graph = randomGraph(seed, repertoire);
    INFO("seed " << seed << '\n' << graph);
    CompileOptions options{.target = target, .precision = precision, .verify = true};
#ifdef __x86_64__
    // Narrower vectors than this machine's own.
    if ((target == Target::Cpu || target == Target::C) && seed % 3 != 0)
      options.cpu = seed % 3 == 1 ? "x86-64-v3" : "x86-64-v2";
#endif
    if (randomOptions) options.randomOptionsSeed = seed;
    if (repertoire == Repertoire::Images) options.forcedOptions = {{"band kilobytes", 1}};
    CompiledModel compiled = compileGraph(graph, options);
    forEachLaunch(compiled.schedule.steps,
                  [&](const step::Launch& launch) { chains += launch.generator == "chain" ? 1 : 0; });
    PackageSession session(compiled, {.threads = std::array{1, 2, 1, 2, 7}[seed % 5]});
    std::mt19937_64 random(seed);
    for (int call = 0; call < 3; ++call) {
      const std::vector<Tensor> inputs = randomInputs(graph, random);
      const std::vector<Tensor> expected = evaluate(graph, inputs);
      const std::vector<Tensor> actual = session.run(inputs);
      for (size_t k = 0; k < expected.size(); ++k) {
        INFO("call " << call << ", output " << k << ": " << describeType(expected[k]));
        CHECK(findMismatch(actual[k], expected[k], {tolerance, tolerance}).value_or("agrees") == "agrees");
      }
    }
  }
  return chains;
}

}  // namespace

TEST_CASE("Random graphs compile to what the evaluator computes") { compareWithEvaluator(0, 150, false); }

TEST_CASE("Random generator options change no result beyond rounding") { compareWithEvaluator(1000, 150, true); }

TEST_CASE("Chains of kernels change no result") {
  CHECK(compareWithEvaluator(2000, 20, true, Target::Cpu, Repertoire::Images) >= 5);
  CHECK(compareWithEvaluator(2002, 3, true, Target::C, Repertoire::Images) > 0);
}

TEST_CASE("Random graphs in float16 stay near the evaluator's results") {
  compareWithEvaluator(2000, 30, true, Target::Cpu, Repertoire::Basic, Precision::F16);
  compareWithEvaluator(2000, 6, true, Target::Cpu, Repertoire::Images, Precision::F16);
}

// Hidden because they take minutes. Catch2's --rng-seed picks the graphs.
TEST_CASE("Many random graphs", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 500, false);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 400, true);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 900, 100, true, Target::Cpu, Repertoire::Images);
}

TEST_CASE("Many random graphs in C", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 50, false, Target::C);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 50, true, Target::C);
}

// Hidden because only NVIDIA's compiler fails it, where masks are joined with bitwise operators.
TEST_CASE("A tile that is nearly all masked off on an OpenCL device", "[.][long]") {
  Builder builder;
  const Expr width = Expr::symbol("width", {0, 19});
  const Value scale = builder.input({"scale", {17}}, {DType::F32, {17}});
  const Value x = builder.input({"x", {17, width}}, {DType::F32, {17, width}});
  const Graph graph = builder.finish({"y"}, {builder.contract(scale, {0}, x, {0, 2}, {17, 1, width, 1}, 3)});
  const CompileOptions options{
      .target = Target::OpenCl,
      .forcedOptions = {{"rows", 32}, {"columns", 256}, {"slices", 1}, {"down", 4}, {"depth", 8}}};
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = {randomTensor(DType::F32, {17}, random),
                                      randomTensor(DType::F32, {17, 14}, random)};
  CHECK(findMismatch(PackageSession(compileGraph(graph, options), {}).run(inputs)[0], evaluate(graph, inputs)[0], {})
            .value_or("agrees") == "agrees");
}

TEST_CASE("Many random graphs on a CUDA device", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 50, false, Target::Cuda);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 50, true, Target::Cuda);
}

TEST_CASE("Many random graphs on an OpenCL device", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 50, false, Target::OpenCl);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 50, true, Target::OpenCl);
}

}  // namespace ingot::test
