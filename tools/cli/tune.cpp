#include "tools/tuning/tune.hpp"

#include <cmath>
#include <iomanip>
#include <iostream>

#include "compiler/support/sequences.hpp"
#include "tools/cache/package_cache.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/report.hpp"
#include "tools/plans/plan_file.hpp"

namespace ingot::cli {
namespace {

std::filesystem::path usualCacheFolder() {
  if (const auto root = userCacheFolder()) return *root / "tuning";
  throw UsageError("there is no home folder for the cache; pass --cache");
}

/// Only a plan is overwritten, and only if no hand-written entry is lost with it.
void requireReplaceable(const TuneArguments& arguments) {
  const std::filesystem::path& output = arguments.output;
  try {
    if (!exists(output) || is_empty(output) || readPlan(output).replacements.empty()) return;
  } catch (const UserError& error) {
    throw UserError(text("-o names a file that is not a sound plan: ", error.what()), "give -o another file");
  }
  if (arguments.model.plan && equivalent(*arguments.model.plan, output)) return;
  throw UserError(
      output.string() + " has hand-written kernels",
      arguments.maxError ? "give -o another file" : "give it to --plan too, which keeps them, or give -o another file");
}

void requirePrecisionFlags(const TuneArguments& arguments, const Plan& given) {
  if (!given.hints.empty() || given.migration || !given.layers.empty() || given.compute ||
      !std::ranges::all_of(given.replacements, &Replacement::suppliesOperator))
    throw UsageError("--max-error changes the kernels, so its --plan may only supply operators");
  if (!arguments.model.data) throw UsageError("--max-error needs samples to measure the error on; pass --data DIR");
  if (!arguments.inputs.files.empty()) throw UsageError("--max-error takes its inputs from --data alone");
  for (const char* flag : {"--weights", "--compute", "--accumulate"}) {
    if (contains(arguments.model.givenFlags, flag))
      throw UsageError(text("--max-error chooses each layer's precision, and takes no ", flag));
  }
}

void showSearch(double budget, double seconds, size_t candidates) {
  constexpr size_t kWidth = 30;
  const auto done = std::min(static_cast<size_t>(kWidth * seconds / budget), kWidth);
  showStatus(text('[', std::string(done, '#'), std::string(kWidth - done, ' '), "] ", formatFixed(seconds, 0), " of ",
                  budget, " s, ", counted(candidates, "candidate", "candidates")));
}

void report(const TuneArguments& arguments, const TunedOptions& tuned) {
  if (arguments.json) {
    return printJson({{"plan", arguments.output.string()},
                      {"candidates", tuned.candidates},
                      {"launches", tuned.changedLaunches},
                      {"speedup", tuned.speedup}});
  }
  std::cout << "wrote " << arguments.output.string() << " after "
            << counted(tuned.candidates, "candidate", "candidates") << ": "
            << counted(tuned.changedLaunches, "launch", "launches") << " changed, " << formatFixed(tuned.speedup, 2)
            << " times as fast\n";
}

std::string formatError(double error) { return text(std::setprecision(2), error); }

Json toJson(const TuneArguments& arguments, const TunedPrecision& tuned) {
  const auto layerJson = [](const TunedPrecision::Layer& layer) {
    return Json{{"id", layer.id},
                {"form", layer.form},
                {"error", layer.error},
                {"seconds_saved", layer.secondsSaved},
                {"bytes_saved", layer.bytesSaved}};
  };
  return {
      {"plan", arguments.output.string()},
      {"compute", text(tuned.plan.compute.value_or(Precision::Full))},
      {"layers", mapped(tuned.layers, layerJson)},
      {"speedup", tuned.speedup},
      {"searched", {{"samples", tuned.searched.samples}, {"error", tuned.searched.largest}}},
      {"held_out",
       {{"samples", tuned.heldOut.samples}, {"error", tuned.heldOut.largest}, {"failed_mixes", tuned.failedMixes}}}};
}

void report(const TuneArguments& arguments, const TunedPrecision& tuned) {
  if (arguments.json) return printJson(toJson(arguments, tuned));
  std::vector<Row> rows = {{"layer", "form", "error", "time saved", "bytes saved"}};
  for (const TunedPrecision::Layer& layer : tuned.layers) {
    rows.push_back({layer.id, layer.form, formatError(layer.error), formatFixed(layer.secondsSaved * 1e6, 1) + " us",
                    formatBytes(layer.bytesSaved)});
  }
  printTable(rows, "llrrr");
  std::cout << "\nwrote " << arguments.output.string() << ": ";
  if (!tuned.plan.compute && tuned.plan.layers.empty()) {
    std::cout << "no form is faster than float32 here, so it changes nothing\n";
    return;
  }
  if (tuned.plan.compute) std::cout << *tuned.plan.compute << " throughout, and ";
  std::cout << tuned.plan.layers.size() << " of " << counted(tuned.layers.size(), "layer", "layers") << " lowered, "
            << formatFixed(tuned.speedup, 2) << " times as fast\nlargest error: " << formatError(tuned.searched.largest)
            << " on " << counted(tuned.searched.samples, "searched sample", "searched samples") << ", "
            << formatError(tuned.heldOut.largest) << " on "
            << counted(tuned.heldOut.samples, "held-out sample", "held-out samples") << '\n';
  if (tuned.failedMixes > 0) {
    std::cout << counted(tuned.failedMixes, "earlier mix", "earlier mixes")
              << " failed on a held-out sample, which then joined the search\n";
  }
}

/// The inputs for each combination of the sizes that --size lists.
std::vector<InputArguments> inputsAtEachSize(InputArguments given) {
  constexpr size_t kMostCombinations = 64;
  const auto lists = sizeListsOf(std::exchange(given.sizes, {}));
  std::vector<InputArguments> all = {given};
  for (const auto& [name, sizes] : lists) {
    if (all.size() * sizes.size() > kMostCombinations)
      throw UsageError(text("--size lists more than ", kMostCombinations, " combinations of sizes"));
    for (const InputArguments& inputs : std::exchange(all, {})) {
      for (const int64_t size : sizes) all.emplace_back(inputs).sizes.push_back(text(name, '=', size));
    }
  }
  return all;
}

/// Each search gets an equal share of the budget, and adds its hints to the plan so far.
TunedOptions tuneAtEach(const std::vector<InputArguments>& allInputs, Workload workload,
                        const TuneArguments& arguments) {
  const auto count = static_cast<double>(allInputs.size());
  const double share = arguments.budgetSeconds / count;
  TunedOptions all;
  for (size_t k = 0; k < allInputs.size(); ++k) {
    workload.inputs = inputSourceOf(allInputs[k]);
    const auto progress = [&](double seconds, size_t candidates) {
      showSearch(arguments.budgetSeconds, (static_cast<double>(k) * share) + seconds, all.candidates + candidates);
    };
    const TunedOptions tuned =
        tuneOptions(workload, share, arguments.cache ? *arguments.cache : usualCacheFolder(), progress);
    workload.options.plan = tuned.plan;
    all = {tuned.plan, tuned.device, all.candidates + tuned.candidates, all.changedLaunches + tuned.changedLaunches,
           all.speedup * std::pow(tuned.speedup, 1 / count)};
  }
  return all;
}

}  // namespace

ExitStatus tune(const TuneArguments& arguments) {
  const ModelArguments& model = arguments.model;
  if (model.options.randomOptionsSeed)
    throw UsageError("tune starts from the cost model, and takes no --random-options");
  if (arguments.maxError) requirePrecisionFlags(arguments, compileOptionsOf(model).plan);
  requireReplaceable(arguments);
  const Workload workload{model.path, arguments.maxError ? compileOptionsOf(model) : calibratedOptionsOf(model),
                          arguments.inputs.session, inputSourceOf(arguments.inputs)};
  const auto finish = [&](const auto& tuned) {
    showStatus("");
    writePlan(arguments.output, tuned.plan, workload.model, workload.options.target, tuned.device);
    report(arguments, tuned);
    return kSuccess;
  };
  if (arguments.maxError)
    return finish(tunePrecision(workload, *model.data, *arguments.maxError, arguments.budgetSeconds, showStatus));
  return finish(tuneAtEach(inputsAtEachSize(arguments.inputs), workload, arguments));
}

}  // namespace ingot::cli
