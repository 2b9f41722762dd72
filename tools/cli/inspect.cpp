#include <iostream>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/cli/extraction.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/report.hpp"
#include "tools/host/verification.hpp"

namespace ingot::cli {
namespace {

void printSection(std::string_view title, const std::vector<Row>& rows, std::string_view alignments) {
  if (rows.empty()) return;
  std::cout << title << '\n';
  printTable(rows, alignments, "  ");
}

Row portRow(const Manifest::Port& port) {
  return {quote(port.name), describeType(port), port.sizedDuringCall ? "sized by the inputs' values" : ""};
}

Row stateRow(const Manifest::State& state) {
  return {quote(state.input.name), describeType(state.input), "from " + quote(state.output),
          state.inPlace ? "in place" : "copied"};
}

Row dimensionRow(const Manifest::Dimension& dimension) { return {quote(dimension.name), describeBounds(dimension)}; }

Row kernelRow(const Manifest::Kernel& kernel) {
  return {kernel.id, kernel.generator, formatOptions(kernel), counted(kernel.origins.size(), "node", "nodes")};
}

Row layerRow(const Manifest::Layer& layer) {
  return {layer.id,
          layer.kind,
          text(layer.channels, " x ", layer.depth),
          "weights " + layer.weights,
          "compute " + layer.compute,
          "accumulate " + layer.accumulate};
}

std::vector<Row> generatorRows(const Manifest& manifest) {
  std::map<std::string, size_t> counts;
  for (const Manifest::Kernel& kernel : manifest.kernels) ++counts[kernel.generator];
  return mapped(counts, [](const auto& entry) { return Row{entry.first, text(entry.second)}; });
}

void print(const Manifest& manifest, const InspectArguments& arguments) {
  std::cout << manifest.name << ": " << manifest.compiler << ", for " << describeProcessors(manifest.code) << " on "
            << manifest.code.triple << '\n';
  printSection("inputs", mapped(manifest.inputs, portRow), "lll");
  printSection("outputs", mapped(manifest.outputs, portRow), "lll");
  printSection("state", mapped(manifest.states, stateRow), "llll");
  printSection("free dimensions", mapped(manifest.dimensions, dimensionRow), "ll");
  const auto layers =
      arguments.layers ? manifest.layers : filtered(manifest.layers, std::mem_fn(&Manifest::Layer::isLossy));
  printSection(arguments.layers ? "layers" : "lossy layers", mapped(layers, layerRow), "llrlll");
  const std::string launches = counted(manifest.kernels.size(), "launch", "launches");
  if (arguments.kernels) {
    printSection(launches, mapped(manifest.kernels, kernelRow), "llll");
  } else {
    printSection(launches, generatorRows(manifest), "lr");
  }
  Json examples = Json::object();
  for (const Manifest::Dimension& dimension : manifest.dimensions) examples[dimension.name] = dimension.example;
  printSection("memory",
               {{"weights", formatBytes(manifest.weightBytes)},
                {"arena", formatBytes(manifest.arenaBytes), "at " + formatSizes(examples)}},
               "lrl");
}

void reportUnsupported(const std::vector<UnsupportedOperator>& operators, bool json) {
  const auto entry = [](const UnsupportedOperator& each) { return Json{{"name", each.name}, {"count", each.count}}; };
  const auto row = [](const UnsupportedOperator& each) {
    return Row{quote(each.name), counted(each.count, "node", "nodes")};
  };
  if (json) {
    printJson({{"unsupported_operators", mapped(operators, entry)}});
  } else {
    printSection("unsupported operators", mapped(operators, row), "lr");
  }
}

Manifest inspectPackage(const std::filesystem::path& folder, bool verify) {
  Manifest manifest = readManifest(folder);
  if (verify) verifyPackage(folder, manifest);
  return manifest;
}

}  // namespace

ExitStatus inspect(const InspectArguments& arguments) {
  const ModelArguments& model = arguments.model;
  const bool isPackage = namesPackage(model);
  if (!arguments.extract && !(arguments.inputs.files.empty() && arguments.inputs.sizes.empty()))
    throw UsageError("inspect takes inputs and --size only with --extract");
  const ImportOptions options = importOptionsOf(model);
  if (const auto operators =
          isPackage ? std::vector<UnsupportedOperator>() : surveyModel(model.path, options.supplied).unsupported;
      !operators.empty()) {
    reportUnsupported(operators, arguments.json);
    return kRefused;
  }
  if (arguments.kernel) {
    inspectKernel(arguments);
    return kSuccess;
  }
  const Manifest manifest = isPackage ? inspectPackage(model.path, model.options.verify)
                                      : describePackage(compileModel(model, options), {.triple = model.options.triple});
  if (arguments.json) {
    Json json = Json::parse(toJson(manifest));
    json["unsupported_operators"] = Json::array();
    printJson(json);
  } else {
    print(manifest, arguments);
    if (isPackage && model.options.verify) std::cout << "every checksum is right\n";
  }
  return kSuccess;
}

}  // namespace ingot::cli
