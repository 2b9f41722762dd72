// The whole compiler, in order.
#include "tools/driver/pipeline.hpp"

#include "backends/c/source.hpp"
#include "backends/opencl/images.hpp"
#include "codegen/likely_sizes.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/refinements.hpp"
#include "compiler/support/sequences.hpp"
#include "compiler/sym/memo.hpp"
#include "tools/driver/cache_names.hpp"
#include "tools/driver/generation.hpp"
#include "tools/driver/layer_forms.hpp"
#include "tools/driver/migration.hpp"
#include "tools/driver/prepared_model.hpp"
#include "tools/driver/stages.hpp"
#include "tools/driver/supplied/calls.hpp"

namespace ingot {
namespace {

Graph exposeLayers(Graph graph, Stages& stages) {
  // The importer has already made opaque calls of what the plan supplies.
  stages.show("import", graph);
  // Attention is matched while its matmuls are still as the model wrote them.
  graph = stages.run("recognise-attention", recogniseAttention, graph);
  graph = stages.run("share-tied-weights", shareTiedWeights, graph);
  return stages.run("orient-contractions", orientContractions, graph);
}

PreparedModel prepare(const Graph& imported, const CompileOptions& options, Stages& stages) {
  PreparedModel model;
  // Lossy forms are ordinary operations on codes and scales, so no later pass knows of them.
  Graph graph = stages.run("apply-forms", lowerLayers, exposeLayers(imported, stages), options, model.layers);
  // Before the graph is copied, so that the copies share the merged weights.
  const bool mayMerge =
      !options.forcedOptions.contains(kMergeProjections) || options.forcedOptions.at(kMergeProjections) != 0;
  if (isForGpu(options.target) && mayMerge && !options.plan.migration)
    graph = stages.run("merge-projections", mergeProjections, graph);
  if (!options.plan.migration) graph = stages.run("merge-branches", mergeParallelBranches, graph);
  // On a GPU the copies would cost launches, and a cache must stay the first part of its concat.
  if (!isForGpu(options.target) && !options.kvCache && options.states.empty() && !options.plan.migration)
    graph = stages.run("chain-concats", chainGrowingConcats, graph);

  // A decoder gets copies for one token, in which attention has one query. Another model may get one for a
  // product of one column, and one without broadcasts.
  const std::vector<StateNames> states =
      options.kvCache ? concatenated(findCaches(imported), options.states) : options.states;
  std::vector<Specialised> special = specialiseForOneToken(graph);
  // The entries of a plan in an earlier format know only the first of those.
  if (options.plan.migration) special.resize(std::min<size_t>(special.size(), 1));
  if (special.empty() && states.empty() && !options.plan.migration && !options.openClImages) {
    for (const auto specialise : {specialiseForOneColumn, specialiseForEqualSizes}) {
      if (auto copy = specialise(graph)) special.push_back(*std::move(copy));
    }
  }
  // An open rank is a formula over the general graph's symbols.
  if (!imported.interface.ranks.empty()) special.clear();
  for (const Specialised& copy : special) stages.show("specialise", copy.graph);
  model.copies = concatenated({{1, graph}}, special);
  // A state that only grows becomes a cache, which is appended to in place.
  model.states = analyseStates(mapped(model.copies, [](const Specialised& copy) { return &copy.graph; }), states);
  model.caches = cachesAmong(model.states, graph);
  return model;
}

bool usesTensorCores(const Graph& graph, const Backend& backend, const CompileOptions& options) {
  const auto isHalf = [](const Node& node) {
    return !node.types.empty() && contains(std::array{DType::F16, DType::BF16}, node.types[0].dtype);
  };
  return backend.targets[0].multipliesInWarps &&
         (halfTypeOf(precisionBetweenLayers(options)) || std::ranges::any_of(*graph.nodes, isHalf));
}

FusedGraph fuseFor(const Backend& backend, Graph graph, const std::vector<Cache>& caches, const CompileOptions& options,
                   Stages& stages) {
  const kernel::Target& target = backend.targets[0];
  const bool inHalves = usesTensorCores(graph, backend, options);
  graph = stages.run("fold-broadcast-constants", foldBroadcastConstants, graph);
  graph = stages.run("dissolve-trivial-anchors", dissolveTrivialAnchors, graph);
  graph = stages.run("split-image-sums", splitImageSums, graph,
                     target.hasWorkGroups ? ImageSums::Large : ImageSums::OfChannelGroups);
  if (inHalves) graph = stages.run("fold-grouped-heads", foldGroupedHeads, graph, target.multiprocessors);
  Usages usages = analyseUsage(graph, backend.operandAccess);
  leaveScaledConstantsToReaders(graph, usages);
  if (inHalves && target.hasCopyEngine) storeOperandsOfAttention(graph, usages);
  return fuse(graph, std::move(usages), caches, target.launchBuffers);
}

void checkSizeHints(const Graph& graph, const CompileOptions& options) {
  Exprs free;
  for (const Input& input : graph.inputs) {
    for (const Expr& size : filtered(input.shape, std::not_fn(&Expr::isConstant))) addUnique(free, size);
  }
  for (const auto& [name, sizes] : options.sizeHints) {
    const auto symbol = std::ranges::find(free, name, text<Expr>);
    if (symbol == free.end()) {
      throw UserError(text("--size: the model has no free dimension ", quote(name)),
                      free.empty() ? "drop the flag" : "name one of " + join(mapped(mapped(free, text<Expr>), quote)));
    }
    for (const int64_t size : sizes) {
      if (!symbol->bounds().contains(size)) throw UserError(text("--size: ", quote(name), " cannot be ", size));
    }
  }
}

void refuseDoubles(LoweredModel& model) {
  forEachLaunch(model.schedule.steps, [&](const step::Launch& launch) {
    if (launch.supply || !model.kernels[0][launch.kernel].computesWith(DType::F64)) return;
    const std::string& node =
        launch.mainOrigin.empty() && !launch.origins.empty() ? launch.origins[0] : launch.mainOrigin;
    throw UserError(text("node ", quote(node), ": it or a node beside it works in float64, which this target lacks"),
                    "export the model, or that node's integers, in float32; or pass --target wasm");
  });
}

LoweredModel generate(const std::vector<GraphCopy>& copies, const std::vector<Hint>& hints, const Backend& backend,
                      const CompileOptions& options, Stages& stages) {
  const ExactHalves exactHalves(copies[0].graph);
  // Only values that reach memory have a layout or a narrower type, and fusion decides which do.
  std::vector<FusedCopy> fusedCopies;
  std::vector<std::vector<kernel::Sizes>> likelySizes;
  for (const auto& [condition, copy, caches] : copies) {
    options.progress("fuse");
    FusedGraph fused = fuseFor(backend, copy, caches, options, stages);
    layOutPartsForProducts(fused);
    chooseLayouts(fused);
    if (backend.operandAccess == OperandAccess::ByTiles) layOutTablesForReaders(fused);
    if (backend.operandAccess == OperandAccess::ByTiles) findVectorProducts(fused);
    stages.show("fuse", fused);
    lowerPrecision(fused, precisionBetweenLayers(options));
    if (backend.operandAccess == OperandAccess::ByTiles) keepLineSumsWide(fused);
    fused.exactHalves = exactHalves;
    readTablesAsPacked(fused, backend);
    stages.show("lower-precision", fused);
    scatterInPlace(fused);
    fusedCopies.push_back({condition, std::move(fused)});
    likelySizes.push_back(kernel::likelySizesOf(copy, options.sizeHints));
    // Only launches outside every branch keep their results in images.
    if (options.openClImages) likelySizes.back().resize(1);
  }

  // Each group becomes a launch, with a kernel for each target and each range of sizes that wants its own.
  // Each call becomes the launches of its own kernels.
  options.progress("generate");
  LoweredModel model = generateLaunches(fusedCopies, likelySizes, hints, backend, options);
  if (backend.targets[0].doubles == kernel::Doubles::None) refuseDoubles(model);
  return model;
}

/// From here on the launches are settled, and only their buffers and kernels change.
LoweredModel settled(LoweredModel model, const CompileOptions& options, Stages& stages) {
  if (options.openClImages) placeInImages(model.schedule, model.kernels);
  shareEqualKernels(model);
  for (const kernel::Kernels& kernels : model.kernels) stages.show("kernels", kernels);

  // Memory comes last: any change to the launches changes what is live.
  options.progress("plan-memory");
  planMemory(model.schedule);
  return model;
}

}  // namespace

LoweredModel lowerGraph(const Graph& imported, const CompileOptions& options, PreparedModel& prepared) {
  const Memo memo;
  const Backend backend = backendFor(options);
  checkSizeHints(imported, options);
  Stages stages(options);
  auto& [layers, special, states, caches] = prepared = prepare(imported, options, stages);

  // A plan in an earlier format gets its calls and hints only now.
  const Plan& plan = options.plan;
  const std::vector<Hint> hints =
      plan.migration ? plan.migration->apply(special, caches, backend, options) : plan.hints;
  const auto copyOf = [&](const Specialised& copy) { return GraphCopy{copy.condition, copy.graph, prepared.caches}; };

  LoweredModel model = generate(mapped(special, copyOf), hints, backend, options, stages);
  model.layers = layers;
  supplyKernels(model, backend, options);
  separateStates(model.schedule, states);
  adoptInterface(model.schedule, imported.interface);
  return settled(std::move(model), options, stages);
}

LoweredModel lowerGraph(const Graph& imported, const CompileOptions& options) {
  PreparedModel prepared;
  return lowerGraph(imported, options, prepared);
}

LoweredModel lowerCopies(const std::vector<GraphCopy>& copies, const CompileOptions& options) {
  Stages stages(options);
  for (const GraphCopy& copy : copies) stages.show("specialise", copy.graph);
  return settled(generate(copies, options.plan.hints, backendFor(options), options, stages), options, stages);
}

CompiledModel compileKernels(LoweredModel model, const CompileOptions& options) {
  options.progress("compile-kernels");
  CompiledModel compiled{options.name, std::move(model.schedule), backendFor(options).compile(model.kernels),
                         options.precision, std::move(model.layers)};
  // Machine code cannot be edited, so extraction offers each kernel as C.
  const auto listingOf = [](const kernel::Kernel& kernel) -> std::pair<std::string, std::string> {
    return {"kernel.c", kernel.isHandWritten() ? "" : printAloneInC(kernel)};
  };
  if (std::holds_alternative<CpuCode>(compiled.code))
    compiled.listings = mapped(model.kernels, [&](const auto& kernels) { return mapped(kernels, listingOf); });
  return compiled;
}

Graph withLayersExposed(const Graph& imported) {
  const CompileOptions quiet;
  Stages stages(quiet);
  return exposeLayers(imported, stages);
}

PreparedModel prepareGraph(const Graph& imported, const CompileOptions& options) {
  Stages stages(options);
  return prepare(imported, options, stages);
}

CompiledModel compileGraph(const Graph& imported, const CompileOptions& options) {
  return compileKernels(lowerGraph(imported, options), options);
}

}  // namespace ingot
