#include <iostream>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/cli/culprit.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/reference.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace {

Json agreementJson(const Agreement& output) {
  return {{"name", output.name},
          {"passed", output.holds()},
          {"error", output.error},
          {"limit", output.limit},
          {"limit_is_measured", output.limitIsMeasured}};
}

Row agreementRow(const Agreement& output) {
  return {output.holds() ? "ok" : "DIFFERS", quote(output.name), output.describe()};
}

/// Adds the node at which the results start to differ to the report, or prints it.
void blame(const CheckArguments& arguments, const CulpritSearch& search, const std::vector<Agreement>& outputs,
           Json& report) {
  const std::optional<Culprit> culprit = search.find(outputs);
  if (!culprit) return;
  const auto& [node, position, value] = *culprit;
  report["culprit"] = {{"node", node.name}, {"operator", node.type}, {"value", agreementJson(value)}};
  if (!arguments.json) {
    std::cout << "first at node " << quote(node.name) << " (" << node.type << "), whose result " << quote(value.name)
              << " is " << value.describe() << '\n';
  }
  if (arguments.caseFolder) search.saveCase(*culprit, *arguments.caseFolder);
}

}  // namespace

ExitStatus check(const CheckArguments& arguments) {
  if (const auto& folder = arguments.caseFolder;
      folder && exists(*folder) && !(is_directory(*folder) && is_empty(*folder))) {
    throw UserError(folder->string() + " is not empty", "give --save-case a new folder");
  }
  const ImportOptions options = importOptionsOf(arguments.model);
  PackageSession session(compileModel(arguments.model, options), arguments.inputs.session);
  const std::vector<Tensor> inputs = gatherInputs(session, arguments.inputs);
  const Reference reference(arguments.model.path, options, arguments.onnxRuntimeLibrary, session, inputs);
  const std::optional<double> maxError = arguments.maxError ? arguments.maxError : allowedError(session.manifest());
  const std::vector<Agreement> outputs = reference.compare(session.run(inputs), maxError);
  const bool passed = std::ranges::all_of(outputs, &Agreement::holds);

  const Json sizes = sizesJson(session.manifest(), inputs);
  Json report = {{"passed", passed}, {"sizes", sizes}, {"outputs", mapped(outputs, agreementJson)}};
  if (!arguments.json) {
    printTable(mapped(outputs, agreementRow), "lll");
    std::cout << (passed ? "agrees with" : "differs from") << " ONNX Runtime at " << formatSizes(sizes) << '\n'
              << std::flush;
  }
  if (!passed) blame(arguments, CulpritSearch(arguments, reference, maxError), outputs, report);
  if (arguments.json) printJson(report);
  return passed ? kSuccess : kRefused;
}

}  // namespace ingot::cli
