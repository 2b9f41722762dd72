#include "tools/cli/model.hpp"

#include <iostream>

#include "backends/package/identifiers.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/calibration.hpp"
#include "tools/cli/flag_values.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/plan_file.hpp"
#include "tools/driver/cache_names.hpp"
#include "tools/driver/replacements.hpp"

namespace ingot::cli {
namespace {

std::string nameOf(const ModelArguments& model) {
  std::string usable = packageNameFor(model.name.value_or(model.path.stem().string()));
  if (model.name && *model.name != usable) {
    throw UsageError(text("--name ", quote(*model.name), " cannot be used in C++ and CMake; ", usable, " can"));
  }
  return usable;
}

template <typename Value>
void addOnce(std::map<std::string, Value>& values, std::string_view flag, const std::string& name, Value value) {
  if (!values.emplace(name, std::move(value)).second) throw UsageError(text(flag, " names ", quote(name), " twice"));
}

std::vector<StateNames> statesOf(const ModelArguments& model) {
  return mapped(model.states, [](const std::string& argument) {
    const Assignment state("--state", argument, Assignment::SplitAt::First);
    return StateNames(state.name(), state.value());
  });
}

SuppliedOperators operatorsOf(const Plan& plan) {
  const auto entries =
      filtered(plan.replacements, [](const auto& entry) { return entry.scope == Replacement::Scope::Operator; });
  return {mapped(entries, std::mem_fn(&Replacement::operatorName)), std::bind_front(callSupplied, plan)};
}

}  // namespace

ImportOptions importOptionsOf(const ModelArguments& model) {
  ImportOptions options;
  for (const std::string& argument : model.dimensions) {
    const Assignment dimension("--dim", argument);
    addOnce(options.dimensions, "--dim", dimension.name(), dimension.bounds());
  }
  for (const std::string& argument : model.shapes) {
    const Assignment input("--shape", argument);
    addOnce(options.shapes, "--shape", input.name(), input.shape());
  }
  for (const std::string& argument : model.constants) {
    const Assignment input("--const", argument, Assignment::SplitAt::First);
    addOnce(options.constants, "--const", input.name(), readTensorFile(input.value()));
  }
  options.isState = [named = statesOf(model), kvCache = model.options.kvCache](const auto& input, const auto& output) {
    return contains(named, StateNames(input, output)) || (kvCache && contains(presentNamesOf(input), output));
  };
  options.supplied = operatorsOf(readPlanFor(model));
  return options;
}

CompileOptions compileOptionsOf(const ModelArguments& model) {
  CompileOptions options = model.options;
  options.name = nameOf(model);
  options.plan = readPlanFor(model);
  options.precision = options.plan.compute.value_or(options.precision);
  options.states = concatenated(options.states, statesOf(model));
  for (const std::string& argument : model.kernelOptions) {
    const Assignment option("--option", argument);
    addOnce(options.forcedOptions, "--option", option.name(), option.size());
  }
  return options;
}

CompileOptions calibratedOptionsOf(const ModelArguments& model, const Graph& imported) {
  CompileOptions options = compileOptionsOf(model);
  if (!model.data) return options;
  LayerForms& entries = options.plan.layers;
  const auto takesBytes = [](const auto& entry) { return entry.second.compute == Precision::Int8; };
  if (options.precision != Precision::Int8 && std::ranges::none_of(entries, takesBytes))
    throw UsageError("--data fixes the scales of int8 activations, and no layer has those; add --compute int8");
  for (const auto& [id, measured] : calibrate(imported, options, findSamples(*model.data))) {
    LayerForm& entry = entries[id];
    if (entry.range || entry.compute.value_or(options.precision) != Precision::Int8) continue;
    entry.range = measured.range;
    entry.means = measured.means;
  }
  return options;
}

CompiledModel compileModel(const ModelArguments& model, const ImportOptions& options) {
  // A mistake in the flags is reported before a large model is read.
  compileOptionsOf(model);
  const Graph graph = importModel(model.path, options);
  const CompileOptions compileOptions = calibratedOptionsOf(model, graph);
  CompiledModel compiled = compileGraph(graph, compileOptions);
  compiled.plan = formatJson(planJson(compileOptions.plan, model));
  return compiled;
}

void noteUnusedOptions(const ModelArguments& model, const Manifest& manifest) {
  for (const std::pair<std::string, int64_t> option : compileOptionsOf(model).forcedOptions) {
    if (std::ranges::any_of(manifest.kernels, [&](const auto& kernel) { return contains(kernel.options, option); }))
      continue;
    std::cerr << "note: --option " << option.first << '=' << option.second << " is legal in no kernel\n";
  }
}

bool namesPackage(const ModelArguments& model) {
  if (!std::filesystem::is_directory(model.path)) return false;
  for (const std::string& flag : model.givenFlags) {
    if (flag != "--verify") throw UsageError(text(flag, " needs an ONNX file, and ", model.path, " is a folder"));
  }
  return true;
}

std::filesystem::path packageOf(const ModelArguments& model, const TemporaryFolder& scratch) {
  if (namesPackage(model)) return model.path;
  writePackage(compileModel(model, importOptionsOf(model)), scratch.path() / "package",
               {.triple = model.options.triple});
  return scratch.path() / "package";
}

PackageSession openSession(const ModelArguments& model, const ImportOptions& options, const SessionOptions& session) {
  if (namesPackage(model)) return {model.path, session};
  return {compileModel(model, options), session};
}

}  // namespace ingot::cli
