#include <iostream>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/checking/extraction.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/report.hpp"
#include "tools/host/verification.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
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
  return {kernel.id, kernel.generator, formatOptions(kernel), counted(kernel.origins.size(), "node", "nodes"),
          kernel.when};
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
  for (const Manifest::Kernel& kernel : manifest.kernels) {
    if (kernel.variant == 0) ++counts[kernel.generator];
  }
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
  const std::string launches = counted(manifest.launchCount(), "launch", "launches");
  if (arguments.kernels) {
    printSection(launches, mapped(manifest.kernels, kernelRow), "lllll");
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

/// A compile stops at the first node that it refuses, so the others are listed too.
Manifest inspectModel(const InspectArguments& arguments) {
  const ModelArguments& model = arguments.model;
  const CompileOptions options = calibratedOptionsOf(model);
  try {
    return compileInView(model.path, options).manifest;
  } catch (const UserError&) {
    // Those of a plan's regions are not the model's.
    if (model.plan) throw;
    const auto isRefused = [](const NodeSupport& node) { return !node.refusal.empty(); };
    const std::vector<NodeSupport> nodes = filtered(supportedNodes(model.path, options), isRefused);
    const auto entry = [](const NodeSupport& node) {
      return Json{{"name", node.name}, {"type", node.type}, {"cause", node.refusal}};
    };
    if (arguments.json && !nodes.empty()) printJson({{"refused_nodes", mapped(nodes, entry)}});
    if (!arguments.json)
      printSection("refused nodes", mapped(nodes, [](const auto& node) { return Row{node.refusal}; }), "l");
    throw;
  }
}

Manifest inspectPackage(const std::filesystem::path& folder, bool verify) {
  Manifest manifest = readManifest(folder);
  if (verify) verifyPackage(folder, manifest);
  return manifest;
}

/// A kernel can be read, and replaced, without its device.
std::optional<PackageSession> openIfPossible(const fs::path& package, const SessionOptions& options) {
  try {
    return PackageSession(package, options);
  } catch (const MissingDevice& error) {
    if (options.device) throw;
    std::cerr << "note: no values are written, since the package cannot run here: " << error.what() << '\n';
    return std::nullopt;
  }
}

void printKernel(const Extraction& extraction) {
  const Json kernel = extraction.describe();
  const auto string = [&](const char* key) { return kernel[key].get<std::string>(); };
  std::cout << string("id") << ": " << string("generator") << " for " << string("module") << ", from "
            << join(mapped(kernel["origins"].get<std::vector<std::string>>(), quote)) << '\n';
  const auto row = [](const Json& buffer) {
    return Row{buffer["declaration"],
               buffer.contains("plain") ? "or " + buffer.value("plain", "") : buffer.value("note", "")};
  };
  printTable(mapped(kernel["buffers"], row), "ll", "  ");
  for (const char* key : {"sizes", "scalars", "tasks", "grain", "threads", "local_bytes", "faults", "tensor_maps"}) {
    if (kernel.contains(key)) std::cout << "  " << key << ": " << kernel[key].dump() << '\n';
  }
}

void inspectKernel(const InspectArguments& arguments) {
  if (arguments.extract) requireNewFolder(*arguments.extract, "--extract");
  const TemporaryFolder scratch;
  const fs::path package = folderOf(arguments.model, scratch);
  std::optional<PackageSession> session =
      arguments.extract ? openIfPossible(package, arguments.inputs.session) : std::nullopt;
  Extraction extraction(package, *arguments.kernel, session ? session->module() : 0);
  if (session) extraction.takeValues(*session, inputSourceOf(arguments.inputs));
  const auto fill = [&](const fs::path& folder) {
    if (const auto cause = extraction.write(folder)) printNote("there is no plan.json for this launch: " + *cause);
  };
  if (arguments.extract) fillNewFolder(*arguments.extract, fill);
  if (arguments.json) return printJson(extraction.describe());
  printKernel(extraction);
  if (arguments.extract) std::cout << "wrote " << arguments.extract->string() << '\n';
}

}  // namespace

ExitStatus inspect(const InspectArguments& arguments) {
  const ModelArguments& model = arguments.model;
  const bool isPackage = namesPackage(model);
  if (!arguments.extract && !(arguments.inputs.files.empty() && arguments.inputs.sizes.empty()))
    throw UsageError("inspect takes inputs and --size only with --extract");
  const ImportOptions options = importOptionsOf(compileOptionsOf(model));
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
  const Manifest manifest = isPackage ? inspectPackage(model.path, model.options.verify) : inspectModel(arguments);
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
