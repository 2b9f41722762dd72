#include "tools/cli/samples.hpp"

#include <cmath>

#include "compiler/precision/layers.hpp"
#include "compiler/precision/weight_codes.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/inputs.hpp"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLayoutFix =
    "give each sample a folder of NAME.npy files, or one .npy file if there is one input";

std::vector<fs::path> visibleEntries(const fs::path& folder) {
  auto entries = filtered(std::vector<fs::path>(fs::directory_iterator(folder), fs::directory_iterator()),
                          [](const fs::path& path) { return !path.filename().string().starts_with('.'); });
  std::ranges::sort(entries);
  return entries;
}

bool isTensorFile(const fs::path& path) {
  return contains(std::array{".npy", ".pb", ".NPY", ".PB"}, path.extension()) && !fs::is_directory(path);
}

}  // namespace

std::vector<Tensor> Sample::read(const Manifest& manifest) const {
  const std::vector<Manifest::Port>& ports = manifest.inputs;
  const std::vector<fs::path> files =
      fs::is_directory(path) ? filtered(visibleEntries(path), isTensorFile) : std::vector{path};
  return mapped(counting(ports.size()), [&](size_t k) {
    for (const std::string& stem : {ports[k].name, text("input_", k)}) {
      const auto file = std::ranges::find(files, fs::path(stem), &fs::path::stem);
      if (file != files.end()) return readInput(ports[k], *file);
    }
    if (ports.size() == 1 && files.size() == 1) return readInput(ports[k], files[0]);
    throw UserError(text(path.string(), " has no file for input ", quote(ports[k].name)),
                    text(kLayoutFix, "; input_", k, ".npy names this one too"));
  });
}

std::vector<Tensor> Sample::run(PackageSession& session, const std::vector<Tensor>& inputs) const {
  try {
    return session.run(inputs);
  } catch (const UserError& error) {
    throw error.within(path.string());
  }
}

std::vector<Sample> findSamples(const fs::path& folder) {
  if (!fs::is_directory(folder)) throw UserError(text(folder.string(), " is not a folder"), kLayoutFix);
  const std::vector<fs::path> entries = visibleEntries(folder);
  std::vector<fs::path> paths = filtered(entries, [](const fs::path& path) {
    return fs::is_directory(path) && std::ranges::any_of(visibleEntries(path), isTensorFile);
  });
  if (paths.empty()) paths = filtered(entries, isTensorFile);
  if (paths.empty()) throw UserError(text(folder.string(), " has no .npy or .pb files"), kLayoutFix);
  return mapped(paths, [](const fs::path& path) { return Sample{path}; });
}

std::map<std::string, Range> measureRanges(const Graph& imported, const CompileOptions& options,
                                           const std::vector<Sample>& samples) {
  // Clipping a later input costs far more than the coarser steps do.
  constexpr float kHeadroom = 1.25;
  Graph graph = withLayersExposed(imported);
  const auto layers =
      filtered(layersOf(graph), [](const Layer& layer) { return !layer.isLookup() && !layer.isNested; });
  for (const Layer& layer : layers) {
    graph.outputNames.push_back(text("input of layer ", layer.id));
    graph.body.results.push_back(viewedValue(layer.node->inputs[0]));
  }
  PackageSession session(compileGraph(graph, {.states = options.states, .kvCache = options.kvCache}), {.threads = 1});

  std::map<std::string, Range> ranges;
  for (const Sample& sample : samples) {
    const std::vector<Tensor> outputs = sample.run(session, sample.read(session.manifest()));
    const size_t first = outputs.size() - layers.size();
    for (size_t k = 0; k < layers.size(); ++k) {
      Range& range = ranges[layers[k].id];
      for (const float value : elementsOf<float>(outputs[first + k])) {
        if (!std::isfinite(value * kHeadroom))
          throw UserError(text(sample.path.string(), " gives layer ", quote(layers[k].id), " the input ", value));
        range = {std::min(range.lo, value * kHeadroom), std::max(range.hi, value * kHeadroom)};
      }
    }
  }
  return ranges;
}

}  // namespace ingot::cli
