#include "tests/unit/codegen/random_graph.hpp"

#include <catch2/catch_get_random_seed.hpp>
#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/evaluator.hpp"
#include "compiler/graph/printer.hpp"
#include "tools/driver/pipeline.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

void compareWithEvaluator(uint64_t firstSeed, uint64_t count, bool randomOptions, Target target = Target::Cpu) {
  for (uint64_t seed = firstSeed; seed < firstSeed + count; ++seed) {
    const Graph graph = randomGraph(seed, Repertoire::Wide);
    INFO("seed " << seed << '\n' << graph);
    CompileOptions options{.target = target, .verify = true};
#ifdef __x86_64__
    // Narrower vectors than this machine's own.
    if (target != Target::OpenCl && seed % 3 != 0) options.cpu = seed % 3 == 1 ? "x86-64-v3" : "x86-64-v2";
#endif
    if (randomOptions) options.randomOptionsSeed = seed;
    PackageSession session(compileGraph(graph, options), {.threads = 1 + static_cast<int>(seed % 2)});
    std::mt19937_64 random(seed);
    for (int call = 0; call < 3; ++call) {
      const std::vector<Tensor> inputs = randomInputs(graph, random);
      const std::vector<Tensor> expected = evaluate(graph, inputs);
      const std::vector<Tensor> actual = session.run(inputs);
      for (size_t k = 0; k < expected.size(); ++k) {
        INFO("call " << call << ", output " << k << ": " << describeType(expected[k]));
        CHECK(findMismatch(actual[k], expected[k], {.relative = 1e-4, .absolute = 1e-4}).value_or("agrees") ==
              "agrees");
      }
    }
  }
}

}  // namespace

TEST_CASE("Random graphs compile to what the evaluator computes") { compareWithEvaluator(0, 150, false); }

TEST_CASE("Random generator options change no result beyond rounding") { compareWithEvaluator(1000, 150, true); }

// Hidden because they take minutes. Catch2's --rng-seed picks the graphs.
TEST_CASE("Many random graphs", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 500, false);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 500, true);
}

TEST_CASE("Many random graphs in C", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 50, false, Target::C);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 50, true, Target::C);
}

TEST_CASE("Many random graphs on an OpenCL device", "[.][long]") {
  compareWithEvaluator(uint64_t{Catch::getSeed()} * 1000, 50, false, Target::OpenCl);
  compareWithEvaluator((uint64_t{Catch::getSeed()} * 1000) + 500, 50, true, Target::OpenCl);
}

}  // namespace ingot::test
