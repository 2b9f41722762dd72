#include <catch2/catch_test_macros.hpp>

#include "compiler/graph/builder.hpp"
#include "compiler/graph/evaluator.hpp"
#include "compiler/support/sequences.hpp"
#include "tests/unit/codegen/forced_options.hpp"
#include "tests/unit/codegen/random_trial.hpp"
#include "tests/unit/seeds.hpp"
#include "tools/host/comparison.hpp"
#include "tools/host/package_session.hpp"

namespace ingot::test {
namespace {

void runDrawnTrials(const std::vector<uint64_t>& seeds, Target target) {
  // A GPU's context takes a second to make, and lives as long as any session does.
  const PackageSession lasting(compileGraph(randomGraph(0), {.target = target}), {.threads = 1});
  for (const uint64_t seed : seeds) {
    INFO("to repeat it: --first-seed " << seed);
    CHECK_NOTHROW(run(Trial::drawn(seed, target)));
  }
}

/// Runs layers of images with the smallest bands, and returns how many of those models had a chain.
int runChains(const std::vector<uint64_t>& seeds, Target target) {
  int count = 0;
  for (const uint64_t seed : seeds) {
    Trial trial = Trial::plain(seed, target, Repertoire::Images);
    trial.options.forcedOptions = {{"band kilobytes", 1}};
    Schedule schedule = run(trial);
    bool hasChain = false;
    forEachLaunch(schedule.steps, [&](const step::Launch& launch) { hasChain |= launch.generator == "chain"; });
    if (!hasChain) continue;
    checkOptionsTookEffect(schedule, trial.options);
    ++count;
  }
  return count;
}

}  // namespace

TEST_CASE("Random graphs compile to what the evaluator computes") { runDrawnTrials(counting(250), Target::Cpu); }

TEST_CASE("The oracle allows for what rounding can do to coordinates, orders, integers and copies") {
  runDrawnTrials({1174, 30618, 41300, 41563, 41940, 42545}, Target::Cpu);
}

TEST_CASE("Attention over a value near the greatest float stays finite") { runDrawnTrials({22327}, Target::Cpu); }

TEST_CASE("Chains of kernels change no result") {
  CHECK(runChains(counting(2000, 2020), Target::Cpu) >= 5);
  CHECK(runChains(counting(2002, 2005), Target::C) > 0);
}

// Hidden because they are for many seeds: see docs/testing.md.
TEST_CASE("Many random graphs", "[.][long]") { runDrawnTrials(requestedSeeds(), Target::Cpu); }
TEST_CASE("Many random graphs in C", "[.][long]") { runDrawnTrials(requestedSeeds(), Target::C); }
TEST_CASE("Many random graphs on a CUDA device", "[.][long]") { runDrawnTrials(requestedSeeds(), Target::Cuda); }
TEST_CASE("Many random graphs on an OpenCL device", "[.][long]") { runDrawnTrials(requestedSeeds(), Target::OpenCl); }
TEST_CASE("Many random graphs on a WebGPU device", "[.][long]") { runDrawnTrials(requestedSeeds(), Target::WebGpu); }

// Hidden because only NVIDIA's compiler fails it, where masks are joined with bitwise operators.
TEST_CASE("A tile that is nearly all masked off on an OpenCL device", "[.][long]") {
  Builder builder;
  const Expr width = Expr::symbol("width", {0, 19});
  const Value scale = builder.input({"scale", {17}}, {DType::F32, {17}});
  const Value x = builder.input({"x", {17, width}}, {DType::F32, {17, width}});
  const Graph graph = builder.finish({"y"}, {builder.contract(scale, {0}, x, {0, 2}, {17, 1, width, 1}, 3)});
  const CompileOptions options{
      .target = Target::OpenCl,
      .forcedOptions = {{"rows", 32}, {"columns", 256}, {"slices", 1}, {"engine rows", 4}, {"depth", 8}}};
  std::mt19937_64 random(1);
  const std::vector<Tensor> inputs = {randomTensor(DType::F32, {17}, random),
                                      randomTensor(DType::F32, {17, 14}, random)};
  CHECK(findMismatch(PackageSession(compileKernels(lowerForcing(graph, options), options), {}).run(inputs)[0],
                     evaluate(graph, inputs)[0], {})
            .value_or("agrees") == "agrees");
}

}  // namespace ingot::test
