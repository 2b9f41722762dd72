#include <iostream>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/reference.hpp"
#include "tools/cli/report.hpp"

namespace ingot::cli {
namespace {

Json agreementJson(const Agreement& output) {
  return {{"name", output.name}, {"passed", output.holds()}, {"error", output.error}, {"limit", output.limit}};
}

Row agreementRow(const Agreement& output) {
  return {output.holds() ? "ok" : "DIFFERS", quote(output.name), output.describe()};
}

}  // namespace

ExitStatus check(const CheckArguments& arguments) {
  const ImportOptions options = importOptionsOf(arguments.model);
  PackageSession session(compileModel(arguments.model, options), arguments.inputs.session);
  const std::vector<Tensor> inputs = gatherInputs(session, arguments.inputs);
  const Reference reference(arguments.model.path, options, arguments.onnxRuntimeLibrary, session, inputs);
  const std::vector<Agreement> outputs = reference.compare(
      session.run(inputs), arguments.maxError ? arguments.maxError : allowedError(session.manifest()));
  const bool passed = std::ranges::all_of(outputs, &Agreement::holds);

  const Json sizes = sizesJson(session.manifest(), inputs);
  if (arguments.json) {
    printJson({{"passed", passed}, {"sizes", sizes}, {"outputs", mapped(outputs, agreementJson)}});
  } else {
    printTable(mapped(outputs, agreementRow), "lll");
    std::cout << (passed ? "agrees with" : "differs from") << " ONNX Runtime at " << formatSizes(sizes) << '\n';
  }
  return passed ? kSuccess : kRefused;
}

}  // namespace ingot::cli
