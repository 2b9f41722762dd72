#include "tools/cli/compile_flags.hpp"

#include "backends/package/identifiers.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/flag_values.hpp"
#include "tools/cli/progress.hpp"
#include "tools/host/input_files.hpp"
#include "tools/plans/plan_file.hpp"
#include "tools/tuning/calibration.hpp"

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

CompileOptions followingPlan(const ModelArguments& model) {
  if (!model.plan) return model.options;
  CompileOptions options = withPlan(model.options, *model.plan);
  if (contains(model.givenFlags, "--compute") && options.precision != model.options.precision) {
    throw UserError(text(model.plan->string(), ": compute: the plan computes in ", options.precision,
                         ", and --compute is ", model.options.precision),
                    "drop the flag");
  }
  return options;
}

}  // namespace

CompileOptions compileOptionsOf(const ModelArguments& model) {
  CompileOptions options = followingPlan(model);
  options.name = nameOf(model);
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
  options.states = concatenated(options.states, statesOf(model));
  for (const std::string& argument : model.kernelOptions) {
    const Assignment option("--option", argument);
    addOnce(options.forcedOptions, "--option", option.name(), option.size());
  }
  return options;
}

std::map<std::string, std::vector<int64_t>> sizeListsOf(const std::vector<std::string>& arguments) {
  std::map<std::string, std::vector<int64_t>> lists;
  for (const std::string& argument : arguments) {
    const Assignment dimension("--size", argument);
    for (const int64_t size : dimension.sizes()) addUnique(lists[dimension.name()], size);
  }
  return lists;
}

CompileOptions calibratedOptionsOf(const ModelArguments& model) {
  CompileOptions options = compileOptionsOf(model);
  if (!model.data) return options;
  const auto takesBytes = [](const auto& entry) { return entry.second.compute == Precision::Int8; };
  if (options.precision != Precision::Int8 && std::ranges::none_of(options.plan.layers, takesBytes))
    throw UsageError("--data fixes the scales of int8 activations, and no layer has those; add --compute int8");
  const Progress progress("calibrate");
  return withFixedScales(model.source(), options, findSamples(*model.data));
}

CompileOptions hintedOptionsOf(const CompileArguments& arguments) {
  std::map<std::string, std::vector<int64_t>> sizeHints = sizeListsOf(arguments.sizes);
  CompileOptions options = calibratedOptionsOf(arguments.model);
  options.sizeHints = std::move(sizeHints);
  return options;
}

Package compileInView(const ModelSource& model, CompileOptions options, const std::filesystem::path& folder) {
  Progress progress("read");
  options.progress = [&, listener = options.progress](std::string_view stage) {
    listener(stage);
    progress.enter(stage);
  };
  Package package = ingot::compile(model, options);
  options.progress("weights");
  if (!folder.empty()) writePackage(package, folder);
  return package;
}

bool namesPackage(const ModelArguments& model) {
  if (!std::filesystem::is_directory(model.path)) return false;
  for (const std::string& flag : model.givenFlags) {
    if (flag != "--verify") throw UsageError(text(flag, " needs an ONNX file, and ", model.path, " is a folder"));
  }
  return true;
}

std::filesystem::path folderOf(const ModelArguments& model, const TemporaryFolder& scratch) {
  if (namesPackage(model)) return model.path;
  compileInView(model.path, calibratedOptionsOf(model), scratch.path() / "package");
  return scratch.path() / "package";
}

}  // namespace ingot::cli
