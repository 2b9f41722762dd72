#include <cmath>
#include <iomanip>
#include <iostream>
#include <ranges>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/checking/reference.hpp"
#include "tools/checking/replacement_check.hpp"
#include "tools/checking/stretches.hpp"
#include "tools/cli/compile_flags.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/progress.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace {

Json agreementJson(const Agreement& output, bool isExcused = false) {
  return {{"name", output.name},
          {"passed", isExcused || (output.holds() && !output.isUndecided)},
          {"error", output.error},
          {"limit", output.limit},
          {"limit_is_measured", output.limitIsMeasured}};
}

Json findingJson(const Finding& finding) {
  return {{"node", finding.node.name},
          {"operator", finding.node.type},
          {"value", agreementJson(finding.value)},
          {"needs_neighbours", finding.needsNeighbours}};
}

std::string describe(const Finding& finding) {
  return text("node ", quote(finding.node.name), " (", finding.node.type, "), whose result ", quote(finding.value.name),
              " is ", finding.value.describe(),
              finding.needsNeighbours ? ", but only together with the nodes before it" : "");
}

Json replacementJson(const ReplacementReport& replacement) {
  return {{"entry", replacement.entry},
          {"id", replacement.id},
          {"replaces", replacement.replaced},
          {"ran", replacement.ran},
          {"passed", replacement.fault.empty()},
          {"fault", replacement.fault},
          {"error", replacement.error},
          {"seconds", replacement.seconds},
          {"generated_seconds", replacement.generatedSeconds}};
}

Row replacementRow(const ReplacementReport& replacement) {
  const auto row = [&](const char* verdict, const std::string& detail) {
    return Row{verdict, replacement.entry, quote(replacement.id), detail};
  };
  if (!replacement.ran) return row("not run", "these inputs do not reach it");
  if (!replacement.fault.empty()) return row("DIFFERS", replacement.fault);
  std::vector<std::string> details;
  if (!replacement.replaced.empty())
    details.push_back(text("relative error ", std::setprecision(2), replacement.error));
  if (replacement.seconds > 0) details.push_back(formatDuration(replacement.seconds));
  if (replacement.generatedSeconds > 0) {
    details.push_back(text("where generated code takes ", formatDuration(replacement.generatedSeconds)));
  }
  return row("ok", join(details));
}

std::vector<Agreement> compare(const Reference& reference, const std::vector<Tensor>& outputs,
                               std::optional<double> maxError, const CompileOptions& options) {
  const Progress progress("ONNX Runtime", "comparing");
  try {
    return reference.compare(outputs, maxError);
  } catch (const UserError& error) {
    if (importOptionsOf(options).supplied.names.empty()) throw;
    throw UserError(
        error.what(),
        "for an operator that ONNX Runtime lacks, give your own results to: ingot test CASE_DIR --plan FILE");
  }
}

bool agrees(const Agreement& output) { return output.holds() && !output.isUndecided; }

Diagnosis diagnose(const CheckArguments& arguments, const Workload& workload, const Reference& reference,
                   const std::vector<Agreement>& differing, std::optional<double> maxError) {
  if (differing.empty()) return {};
  if (!arguments.json)
    printNote(
        text("output ", quote(differing[0].name), " is ", differing[0].describe(), "; comparing stretch by stretch"));
  Progress progress("stretches", "comparing");
  Stretches stretches(workload, reference, maxError, std::bind_front(&Progress::enter, &progress));
  Diagnosis diagnosis;
  try {
    diagnosis = stretches.diagnose(mapped(differing, std::mem_fn(&Agreement::name)));
  } catch (const UserError& error) {
    printNote(text("the model cannot be compared stretch by stretch: ", error.what()));
  }
  if (diagnosis.culprit && arguments.caseFolder) stretches.saveCase(*diagnosis.culprit, *arguments.caseFolder);
  return diagnosis;
}

/// Every stretch agrees and some are sensitive. The whole must still be no further off than such causes take it, where
/// that has been measured, since a fault may need all of the model to show.
bool isExcused(const Agreement& output, const Diagnosis& diagnosis) {
  const auto isOfCodes = [](const Finding& finding) { return finding.node.quantizes; };
  if (diagnosis.culprit || diagnosis.sensitive.empty()) return false;
  if (!output.isUnbounded && std::ranges::all_of(diagnosis.sensitive, isOfCodes))
    return output.error <= 2 * output.limit;
  return std::isfinite(output.error) || output.type != output.expectedType;
}

void printVerdict(const Diagnosis& diagnosis, bool passed, const std::string& sizes) {
  constexpr size_t kMostShown = 3;
  std::cout << (passed ? "agrees with" : "differs from") << " ONNX Runtime at " << sizes;
  if (diagnosis.culprit) std::cout << "\nIngot is wrong, first at " << describe(*diagnosis.culprit);
  if (!passed && !diagnosis.culprit && diagnosis.stretches > 0)
    std::cout << "\nno stretch differs alone: the error builds up, or needs the whole model";
  if (passed && !diagnosis.sensitive.empty()) {
    std::cout << ", stretch by stretch\nthe model is sensitive: rounding alone parts two engines at";
    for (const Finding& finding : diagnosis.sensitive | std::views::take(kMostShown))
      std::cout << "\n  " << describe(finding);
    if (diagnosis.sensitive.size() > kMostShown)
      std::cout << "\n  and " << diagnosis.sensitive.size() - kMostShown << " more";
  }
  std::cout << '\n';
}

}  // namespace

ExitStatus check(const CheckArguments& arguments) {
  if (arguments.caseFolder) requireNewFolder(*arguments.caseFolder, "--save-case");
  const Workload workload{arguments.model.path, calibratedOptionsOf(arguments.model), arguments.inputs.session,
                          inputSourceOf(arguments.inputs)};
  const CompileOptions& options = workload.options;
  const std::vector<ReplacementReport> replacements = checkReplacements(workload, arguments.maxError);
  if (!arguments.json) printTable(mapped(replacements, replacementRow), "llll");
  // A faulty kernel is not run again in this process, which it might crash.
  if (std::ranges::any_of(replacements, [](const auto& replacement) { return !replacement.fault.empty(); })) {
    if (arguments.json) printJson({{"passed", false}, {"replacements", mapped(replacements, replacementJson)}});
    return kRefused;
  }
  PackageSession session(compileInView(workload.model, options), workload.session);
  const std::vector<Tensor> inputs = workload.inputs(session);
  const Reference reference(arguments.model.path, options, arguments.onnxRuntimeLibrary, session, inputs);
  const std::optional<double> maxError = arguments.maxError ? arguments.maxError : allowedError(session.manifest());
  const std::vector<Agreement> outputs = compare(reference, session.run(inputs), maxError, options);
  const Diagnosis diagnosis =
      diagnose(arguments, workload, reference, filtered(outputs, std::not_fn(agrees)), maxError);
  const auto passes = [&](const Agreement& output) {
    return agrees(output) || (!maxError && isExcused(output, diagnosis));
  };
  const bool passed = std::ranges::all_of(outputs, passes);

  const Json sizes = sizesJson(session.manifest(), inputs);
  if (arguments.json) {
    Json report = {{"passed", passed}, {"sizes", sizes}, {"outputs", mapped(outputs, [&](const Agreement& output) {
                                                            return agreementJson(output, passes(output));
                                                          })}};
    if (!replacements.empty()) report["replacements"] = mapped(replacements, replacementJson);
    if (diagnosis.culprit) report["culprit"] = findingJson(*diagnosis.culprit);
    if (passed && !diagnosis.sensitive.empty()) report["sensitive"] = mapped(diagnosis.sensitive, findingJson);
    printJson(report);
  } else {
    const auto rowOf = [&](const Agreement& output) {
      return Row{agrees(output)   ? "ok"
                 : passes(output) ? "sensitive"
                                  : "DIFFERS",
                 quote(output.name), output.describe()};
    };
    printTable(mapped(outputs, rowOf), "lll");
    printVerdict(diagnosis, passed, formatSizes(sizes));
  }
  return passed ? kSuccess : kRefused;
}

}  // namespace ingot::cli
