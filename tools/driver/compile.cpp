#include "tools/driver/compile.hpp"

#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/float_mode.hpp"
#include "tools/driver/cache_names.hpp"
#include "tools/driver/decoding/steps.hpp"
#include "tools/driver/generation.hpp"
#include "tools/driver/migration.hpp"
#include "tools/driver/plan_json.hpp"
#include "tools/driver/supplied/calls.hpp"

namespace ingot {
namespace {

Graph importFor(const ModelSource& model, const ModelIdentity& identity, const CompileOptions& options) {
  const std::optional<ModelIdentity>& planned = options.plan.model;
  if (planned && (planned->checksum != identity.checksum ||
                  (!planned->dataChecksum.empty() && planned->dataChecksum != identity.dataChecksum))) {
    throw UserError(text(options.plan.file, ": model: the plan is for another model, ", quote(planned->file),
                         ", whose contents differ from ", model.name(), "'s"),
                    "tune this model, or delete the plan's \"model\" to use it for any model with these nodes");
  }
  if (planned && !planned->constantsChecksum.empty() && planned->constantsChecksum != identity.constantsChecksum) {
    throw UserError(options.plan.file + ": model: its kernels were extracted under other values of --const",
                    "pass those, or extract the kernels again");
  }
  options.progress("import");
  const ImportOptions how = importOptionsOf(options);
  return options.plan.migration ? options.plan.migration->import(model, how, options) : importModel(model, how);
}

void noteUnusedOptions(const CompileOptions& options, const Manifest& manifest) {
  for (const std::pair<std::string, int64_t> option : options.forcedOptions) {
    const auto takesIt = [&](const auto& kernel) { return contains(kernel.options, option); };
    if (option.first != kOnlyVariant && option.first != kMergeProjections &&
        std::ranges::none_of(manifest.kernels, takesIt))
      options.note(text("--option ", option.first, '=', option.second, " is legal in no kernel"));
  }
}

}  // namespace

ImportOptions importOptionsOf(const CompileOptions& options) {
  const auto isState = [named = options.states, kvCache = options.kvCache](const auto& input, const auto& output) {
    return contains(named, StateNames(input, output)) || (kvCache && contains(presentNamesOf(input), output));
  };
  const auto entries = filtered(options.plan.replacements, std::mem_fn(&Replacement::suppliesOperator));
  return {options.dimensions,
          options.shapes,
          options.constants,
          isState,
          {mapped(entries, std::mem_fn(&Replacement::operatorName)), std::bind_front(callOperator, options.plan)},
          regionsOf(options),
          options.lastLogits,
          options.fullAccuracy,
          options.optionalInputs,
          options.target == Target::OpenCl || options.target == Target::WebGpu};
}

Graph importGraph(const ModelSource& model, const CompileOptions& options) {
  return importFor(model, options.plan.model ? ModelIdentity::of(model, options.constants) : ModelIdentity(), options);
}

Package packageOf(const CompiledModel& compiled, const CompileOptions& options) {
  options.progress("package");
  return buildPackage(compiled, {options.embed, options.triple});
}

Package compile(const ModelSource& model, const CompileOptions& options) {
  const runtime_v1::DefaultFloatMode mode;
  const ModelIdentity identity = ModelIdentity::of(model, options.constants);
  PreparedModel prepared;
  LoweredModel lowered = lowerGraph(importFor(model, identity, options), options, prepared);
  Plan followed = options.plan;
  followed.hints = hintsOf(lowered);
  CompiledModel compiled = compileKernels(std::move(lowered), options);
  compiled.plan = formatJson(planJson(followed, identity, options.target));
  if (options.kvCache && options.generates) compiled.steps = decoding::compileSteps(prepared, model, options);
  Package package = packageOf(compiled, options);
  noteUnusedOptions(options, package.manifest);
  return package;
}

std::vector<NodeSupport> supportedNodes(const ModelSource& model, const CompileOptions& options) {
  const runtime_v1::DefaultFloatMode mode;
  return judgeNodes(model, importOptionsOf(options));
}

}  // namespace ingot
