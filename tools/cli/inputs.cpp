#include "tools/cli/inputs.hpp"

#include <iostream>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/flag_values.hpp"
#include "tools/host/input_files.hpp"
#include "tools/host/sample_inputs.hpp"

namespace ingot::cli {
namespace {

using Ports = std::vector<Manifest::Port>;

std::string namesOf(const Ports& ports) {
  return ports.empty() ? "none" : join(mapped(ports, [](const Manifest::Port& port) { return quote(port.name); }));
}

/// The input whose name and an equals sign start the argument. Names and paths may both hold that sign.
std::optional<size_t> namedInput(const Manifest& manifest, const std::string& argument) {
  const Ports& ports = manifest.inputs;
  std::optional<size_t> longest;
  for (size_t k = 0; k < ports.size(); ++k) {
    if (!argument.starts_with(ports[k].name + '=')) continue;
    if (!longest || ports[k].name.size() > ports[*longest].name.size()) longest = k;
  }
  if (const size_t sign = argument.find('='); !longest && sign != std::string::npos) {
    if (std::filesystem::exists(argument)) return std::nullopt;
    const std::string name = argument.substr(0, sign);
    if (contains(manifest.fixedInputs, name))
      throw UserError(text("input ", quote(name), " was compiled as its initializer"),
                      "compile with --optional " + name);
    throw UserError(text("the model has no input ", quote(name), "; it has ", namesOf(ports)));
  }
  return longest;
}

/// Files without a name go, in order, to the inputs that no argument names.
std::vector<std::optional<std::string>> assignFiles(const Manifest& manifest,
                                                    const std::vector<std::string>& arguments) {
  const Ports& ports = manifest.inputs;
  std::vector<std::optional<std::string>> files(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::optional<size_t> k = namedInput(manifest, argument)) {
      if (files[*k]) throw UsageError(text("input ", quote(ports[*k].name), " is given twice"));
      files[*k] = argument.substr(ports[*k].name.size() + 1);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& file : unnamed) {
    const auto vacant = std::ranges::find(files, std::optional<std::string>());
    if (vacant == files.end()) throw UserError(text("no input is left for ", file, "; the model has ", namesOf(ports)));
    *vacant = file;
  }
  return files;
}

}  // namespace

std::vector<Tensor> gatherInputs(PackageSession& session, const InputArguments& arguments) {
  DimensionSizes sizes;
  for (const std::string& argument : arguments.sizes) {
    const Assignment dimension("--size", argument);
    sizes[dimension.name()] = dimension.size();
  }
  const Ports& ports = session.manifest().inputs;
  const auto files = assignFiles(session.manifest(), arguments.files);
  std::vector<std::optional<Tensor>> given(ports.size());
  Ports seeded;
  for (size_t k = 0; k < ports.size(); ++k) {
    given[k] = files[k] ? readInput(ports[k], *files[k]) : session.defaultOf(k);
    if (!given[k]) seeded.push_back(ports[k]);
  }
  if (!seeded.empty() && !arguments.files.empty()) std::cerr << "note: seeded values for " << namesOf(seeded) << '\n';
  return completeInputs(session, given, sizes, arguments.seed);
}

InputSource inputSourceOf(const InputArguments& arguments) {
  return [arguments](PackageSession& session) { return gatherInputs(session, arguments); };
}

}  // namespace ingot::cli
