#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "backends/compiled_model.hpp"
#include "codegen/choice.hpp"
#include "codegen/ir/kernel.hpp"
#include "compiler/passes/precision.hpp"
#include "compiler/schedule/state.hpp"
#include "frontend_onnx/importer.hpp"
#include "tools/driver/plan.hpp"

namespace ingot {

enum class Target : uint8_t { Cpu, OpenCl, Cuda, C, Wasm, WebGpu };

constexpr bool isForGpu(Target target) {
  return target == Target::OpenCl || target == Target::Cuda || target == Target::WebGpu;
}

struct CompileOptions {
  /// A C identifier: the prefix of generated symbols.
  std::string name = "model";
  Target target = Target::Cpu;
  /// As LLVM names them; empty for this machine.
  std::string cpu;
  std::string triple;
  /// The newest NVIDIA architecture to write kernels for, as sm_90; empty for the newest that Ingot has any for.
  std::string gpu;
  /// How many the GPU has; 0 for as many as a large one of its kind.
  int64_t multiprocessors = 0;
  bool openClImages = false;
  Precision precision = Precision::Full;
  /// For the layers of which the plan says nothing else.
  std::optional<WeightForm> weights;
  std::optional<Accumulation> accumulation;
  /// See `applyForms`.
  bool switchesLayers = false;
  /// See ImportOptions.
  decltype(ImportOptions::dimensions) dimensions;
  decltype(ImportOptions::shapes) shapes;
  decltype(ImportOptions::constants) constants;
  decltype(ImportOptions::optionalInputs) optionalInputs;
  /// By free dimension: the sizes to make kernels for, in place of the likely ones. All others still work.
  std::map<std::string, std::vector<int64_t>> sizeHints;
  std::vector<StateNames> states;
  /// Whether to add the states that have the usual names of a decoder's caches.
  bool kvCache = false;
  /// See ImportOptions.
  bool lastLogits = false;
  bool fullAccuracy = false;
  /// Whether `compile` gives a decoder that has `kvCache` the steps that generate text too.
  bool generates = false;
  /// Where to write the IR after each pass.
  std::optional<std::filesystem::path> dumpFolder;
  /// Whether to check the IR after each pass.
  bool verify = false;
  /// Draws the generators' options at random from this seed, in place of the cost model's.
  std::optional<uint64_t> randomOptionsSeed;
  /// Values for the generators' options, by name. Each applies wherever it is legal.
  std::map<std::string, int64_t> forcedOptions;
  /// Its hints come before those.
  Plan plan;
  /// And these before its hints. They are by launch id, for a tool that has just seen this compile's launches.
  std::map<std::string, Settings> launchOptions;
  /// The sizes at which that tool runs them.
  std::map<std::string, int64_t> launchSizes;
  /// Whether the model is only a part of the plan's, so that entries may go unused.
  bool isExcerpt = false;
  /// Whether each of the plan's regions is also generated, and both results are shown. See op::Call::Purpose.
  bool comparesRegions = false;
  /// Whether the package's library holds the schedule and the weights.
  bool embed = false;
  /// Hears what the user should know of a compile that goes on, such as an option that no kernel took.
  std::function<void(const std::string&)> note = [](const std::string&) {};
  /// Hears of each stage as it starts.
  std::function<void(std::string_view)> progress = [](std::string_view) {};
};

/// A model as kernel IR, with the kernels for each of the target's processors.
struct LoweredModel {
  Schedule schedule;
  std::vector<kernel::Kernels> kernels;
  /// By launch id, for the plan's module.
  std::map<std::string, std::vector<Choice>> choices;
  /// By launch id too: the settings that it took from the plan or from `launchOptions`.
  std::multimap<std::string, Hint> hints;
  std::vector<LayerRecord> layers;
};

std::vector<Hint> hintsOf(const LoweredModel& model);

/// The graph in which `layersOf` finds the layers that plans name.
Graph withLayersExposed(const Graph& imported);

LoweredModel lowerGraph(const Graph& imported, const CompileOptions& options);
CompiledModel compileKernels(LoweredModel model, const CompileOptions& options);
/// Both in turn.
CompiledModel compileGraph(const Graph& imported, const CompileOptions& options);

}  // namespace ingot
