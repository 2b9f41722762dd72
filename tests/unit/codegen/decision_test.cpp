#include "codegen/decision.hpp"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <set>

#include "backends/cpu/target.hpp"
#include "backends/cuda/target.hpp"
#include "backends/llvm/triple.hpp"
#include "backends/opencl/target.hpp"
#include "codegen/matrix_product.hpp"
#include "compiler/graph/printer.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/precision/apply_forms.hpp"
#include "compiler/precision/settle_forms.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tests/unit/codegen/random_graph.hpp"

namespace ingot::test {
namespace {

using kernel::Decision;

kernel::Target x86(const std::string& cpu) { return CpuTarget::named("x86_64-linux-gnu", cpu).processor; }
kernel::Target cuda(const std::string& gpu) { return CudaTarget::upTo(gpu).front().device; }

std::vector<kernel::Target> targetsOfEachKind() {
  return {x86("x86-64-v3"), x86("sapphirerapids"), CpuTarget::named("aarch64-linux-gnu", "cortex-a76").processor,
          kOpenClTarget,    cuda("sm_80"),         cuda("sm_90")};
}

/// The passes that come before the generators.
FusedGraph divided(const Graph& imported, const kernel::Target& target, const LayerForm& flags = {}) {
  const Graph exposed = orientContractions(recogniseAttention(imported));
  LayerForms forms = settleForms(layersOf(exposed), flags, {}, Precision::Full);
  const Graph lowered = applyForms(exposed, forms);
  const OperandAccess access = target.hasWorkGroups ? OperandAccess::ByTiles : OperandAccess::InPlace;
  FusedGraph fused = fuse(lowered, analyseUsage(lowered, access), {});
  chooseLayouts(fused);
  if (target.hasWorkGroups) findVectorProducts(fused);
  lowerPrecision(fused, flags.compute.value_or(Precision::Full));
  fused.exactHalves = ExactHalves(*fused.graph);
  return fused;
}

/// Its weights are multiples of 1/16, unless `step` moves them off what 16 bits hold.
Graph linearLayer(Expr rows, int64_t depth, int64_t columns, float step = 1e-6F) {
  Builder builder;
  std::mt19937_64 random(1);
  Tensor weights = randomTensor(DType::F32, {depth, columns}, random);
  for (float& weight : elementsOf<float>(weights)) weight += step;
  const Value x = builder.input({"x", {rows, depth}}, {DType::F32, {rows, depth}});
  return builder.finish({"y"},
                        {builder.contract(x, {0, 2}, builder.constant(weights), {2, 1}, {rows, columns, depth}, 2)});
}

const Group& productOf(const FusedGraph& fused) {
  const auto found = std::ranges::find(fused.groups, GroupKind::Contraction, &Group::kind);
  REQUIRE(found != fused.groups.end());
  return *found;
}

int64_t chosen(const Decision& decision, const std::string& option) {
  const auto found = std::ranges::find(decision.choices, option, &Choice::option);
  REQUIRE(found != decision.choices.end());
  return found->value;
}

std::set<std::string> identitiesOf(const std::vector<Packing>& packings) {
  const std::vector<std::string> identities = mapped(packings, std::mem_fn(&Packing::identity));
  return {identities.begin(), identities.end()};
}

std::vector<Packing> packingsOf(const PlannedLaunch& planned) {
  std::vector<Packing> packings;
  for (const Argument& argument : planned.arguments) {
    if (const auto* packing = std::get_if<Packing>(&argument)) packings.push_back(*packing);
  }
  return packings;
}

kernel::Chooser drawingFrom(uint64_t seed) {
  return [random = std::mt19937_64(seed)](const std::string&, int64_t, const std::vector<int64_t>& legal) mutable {
    return legal[random() % legal.size()];
  };
}

/// Whether it stores anything. The others get no kernel.
bool hasWork(const Group& group) {
  return std::ranges::any_of(group.stores, [](const Store& store) { return !contains(store.source.shape(), Expr(0)); });
}

}  // namespace

TEST_CASE("Deciding for more rows gives other choices and a higher cost") {
  const Expr rows = Expr::symbol("rows", {1, 1 << 20});
  const auto at = [&](const FusedGraph& fused, const kernel::Target& target, int64_t count) {
    return kernel::decide(productOf(fused), fused, kernel::Sizes().with(rows, count), target);
  };
  for (const kernel::Target& target : targetsOfEachKind()) {
    const FusedGraph fused = divided(linearLayer(rows, 256, 512), target, {WeightForm::parse("int8")});
    const Decision few = at(fused, target, 2);
    const Decision many = at(fused, target, 1 << 16);
    const kernel::Sizes small = kernel::Sizes().with(rows, 2);
    const kernel::Sizes large = kernel::Sizes().with(rows, 1 << 16);
    CHECK(few.cycles(small) > 0);
    CHECK(many.cycles(large) > 10 * few.cycles(small));
    CHECK(few.cycles(small) <= many.cycles(small));
    CHECK(many.cycles(large) < few.cycles(large));
    if (target.hasWorkGroups) {
      CHECK(chosen(few, "rows") <= 16);
      CHECK(chosen(many, "rows") >= 64);
      continue;
    }
    CHECK(chosen(few, "decode first") == 0);
    CHECK(chosen(many, "decode first") == 1);
    // So kernels for both can share their weights.
    CHECK(identitiesOf(few.packings) == identitiesOf(many.packings));
  }
}

TEST_CASE("A GPU with fewer multiprocessors gets larger tiles") {
  const auto tileOn = [](const kernel::Target& target) {
    const FusedGraph fused = divided(linearLayer(256, 256, 512), target);
    const Decision decision = kernel::decide(productOf(fused), fused, {}, target);
    return chosen(decision, "rows") * chosen(decision, "columns");
  };
  REQUIRE(cuda("sm_87").multiprocessors < cuda("sm_80").multiprocessors);
  CHECK(tileOn(cuda("sm_87")) > tileOn(cuda("sm_80")));
}

TEST_CASE("A decision's packing follows its choices") {
  const kernel::Target target = x86("x86-64-v3");
  const FusedGraph fused = divided(linearLayer(40, 64, 96), target);
  for (const int64_t vectors : {1, 3}) {
    const Decision decision = kernel::decide(
        productOf(fused), fused, {}, target,
        [&](const std::string& option, int64_t usual, const auto&) { return option == "vectors" ? vectors : usual; });
    CHECK(decision.generator == "contraction");
    CHECK(chosen(decision, "vectors") == vectors);
    REQUIRE(decision.packings.size() == 1);
    CHECK(decision.packings[0].panelWidth == 8 * vectors);
  }
}

TEST_CASE("Kernels take just the packings that were decided, and deciding again gives the same kernel") {
  const std::vector<LayerForm> forms = {{},
                                        {},
                                        {WeightForm::parse("int4:8:affine")},
                                        {WeightForm::parse("mxfp8")},
                                        {.compute = Precision::Bf16},
                                        {.compute = Precision::F16},
                                        {.compute = Precision::Int8}};
  const std::vector<kernel::Target> targets = targetsOfEachKind();
  size_t packings = 0;
  for (uint64_t seed = 0; seed < 4 * targets.size() * forms.size(); ++seed) {
    const kernel::Target& target = targets[seed % targets.size()];
    const Graph graph =
        randomGraph(seed, {seed % 5 == 0 ? Repertoire::Images : Repertoire::Wide, false, false, false, true}).graph;
    const FusedGraph fused = divided(graph, target, forms[seed % forms.size()]);
    INFO("seed " << seed << '\n' << fused);
    for (const Group& group : filtered(fused.groups, hasWork)) {
      const auto decide = [&] {
        return kernel::decide(group, fused, {}, target, seed % 11 < 5 ? drawingFrom(seed) : kernel::Chooser());
      };
      const Decision decision = decide();
      INFO(decision.generator << " over " << join(group.domain));
      const kernel::Generated generated = kernel::emit(decision);
      CHECK(identitiesOf(packingsOf(generated.planned)) == identitiesOf(decision.packings));
      CHECK(std::isfinite(decision.cycles({})));
      CHECK((kernel::emit(decide()).kernel == generated.kernel));
      packings += decision.packings.size();
    }
  }
  CHECK(packings > 200);
}

TEST_CASE("Weights have one description for every target") {
  for (const kernel::Target& target : {x86("x86-64-v3"), cuda("sm_90")}) {
    const auto describe = [&](const Graph& graph, const LayerForm& flags) {
      const FusedGraph fused = divided(graph, target, flags);
      const kernel::MatrixProduct product({productOf(fused), fused, target});
      REQUIRE(product.weights);
      const kernel::Weights& weights = *product.weights;
      return text(weights.isPlain ? "plain" : "codes", " of ", weights.codeBits, "+ bits in blocks of ",
                  join(mapped(weights.parts, std::mem_fn(&kernel::Weights::Part::block))),
                  weights.exactHalf == DType::BF16 ? ", exact in bfloat16" : "");
    };
    const Graph layer = linearLayer(8, 128, 48);
    CHECK(describe(layer, {}) == "plain of 8+ bits in blocks of 1");
    CHECK(describe(linearLayer(8, 128, 48, 0), {}) == "plain of 8+ bits in blocks of 1, exact in bfloat16");
    CHECK(describe(layer, {WeightForm::parse("int4:32")}) == "codes of 4+ bits in blocks of 1, 32");
    CHECK(describe(layer, {WeightForm::parse("int8:16:affine")}) == "codes of 8+ bits in blocks of 1, 16, 16");
  }
}

TEST_CASE("A target's record has its triple's system, object format and pointers") {
  using kernel::System;
  using enum kernel::ObjectFormat;
  const auto platform = [](const std::string& triple) {
    const kernel::Target target = platformOf(triple);
    return std::tuple(target.system, target.objectFormat, target.pointerBits);
  };
  CHECK(platform("x86_64-linux-gnu") == std::tuple(System::Linux, Elf, 64));
  CHECK(platform("x86_64-linux-gnux32") == std::tuple(System::Linux, Elf, 32));
  CHECK(platform("aarch64-linux-android") == std::tuple(System::Android, Elf, 64));
  CHECK(platform("arm64-apple-macos") == std::tuple(System::MacOs, MachO, 64));
  CHECK(platform("x86_64-pc-windows-msvc") == std::tuple(System::Windows, Coff, 64));
  CHECK(platform("wasm32-unknown-unknown") == std::tuple(System::None, Wasm, 32));
}

}  // namespace ingot::test
