#include "tools/checking/culprit.hpp"

#include "compiler/support/sequences.hpp"
#include "frontend_onnx/tensor_file.hpp"

namespace ingot {
namespace fs = std::filesystem;

std::vector<Agreement> CulpritSearch::compareAfter(size_t steps) const {
  const std::vector<std::string> names = excerpts_.handedOn(steps);
  CompileOptions options = workload_.options;
  options.dumpFolder.reset();
  options.kvCache = false;
  options.states.clear();
  options.lastLogits &= contains(names, std::string(kLogits));
  options.note = CompileOptions().note;
  // The plan is for the whole model, and its replacements have been checked already.
  options.plan.model.reset();
  options.isExcerpt = true;
  std::erase_if(options.plan.replacements, std::not_fn(&Replacement::suppliesOperator));
  const fs::path file = scratch_.path() / "prefix.onnx";
  excerpts_.writePrefix(steps, names, file);
  PackageSession session(compile(file, options), workload_.session);
  const auto inputOf = [&](const Manifest::Port& port) { return reference_.inputs().at(port.name); };
  return reference_.compare(file, names, session.run(mapped(session.manifest().inputs, inputOf)), maxError_);
}

std::optional<Culprit> CulpritSearch::find(const std::vector<Agreement>& outputs) const {
  const std::vector<ModelExcerpts::Step>& steps = excerpts_.steps();
  std::vector<Agreement> differing = outputs;
  for (std::vector<size_t> cuts = counting(1, steps.size()); !cuts.empty();) {
    const auto middle = cuts.begin() + (std::ssize(cuts) / 2);
    try {
      const std::vector<Agreement> values = compareAfter(*middle);
      if (std::ranges::all_of(values, &Agreement::holds)) {
        cuts.erase(cuts.begin(), middle + 1);
      } else {
        cuts.erase(middle, cuts.end());
        differing = values;
      }
    } catch (const UserError&) {
      // A model cannot end everywhere: not on a sequence, for one.
      cuts.erase(middle);
    }
  }
  for (size_t position = 0; position < steps.size(); ++position) {
    for (const Agreement& value : differing) {
      if (!value.holds() && contains(steps[position].writes, value.name))
        return Culprit{steps[position], position, value};
    }
  }
  return std::nullopt;
}

void CulpritSearch::saveCase(const Culprit& culprit, const fs::path& folder) const {
  const auto& [name, type, reads, writes] = culprit.node;
  NamedTensors values = reference_.inputs();
  const auto computed = filtered(concatenated(reads, writes), [&](const auto& each) { return !values.contains(each); });
  const fs::path prefix = scratch_.path() / "prefix.onnx";
  excerpts_.writePrefix(culprit.position + 1, computed, prefix);
  const std::vector<Tensor> results = reference_.run(prefix, computed);
  for (size_t k = 0; k < computed.size(); ++k) values[computed[k]] = results[k];

  fillNewFolder(folder, [&](const fs::path& staged) {
    for (const auto& [role, names] : {std::pair("input_", reads), std::pair("output_", writes)}) {
      for (size_t k = 0; k < names.size(); ++k) {
        writeFile(staged / "test_data_set_0" / text(role, k, ".pb"), encodeTensorProto(values.at(names[k]), names[k]));
      }
    }
    excerpts_.writeStep(culprit.position, values, staged / "model.onnx");
  });
}

}  // namespace ingot
