#include "tools/cli/inputs.hpp"

#include <iostream>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "frontend_onnx/tensor_file.hpp"
#include "tools/cli/flag_values.hpp"
#include "tools/host/npy.hpp"
#include "tools/host/sample_inputs.hpp"

namespace ingot::cli {
namespace {

using Ports = std::vector<Manifest::Port>;

std::string namesOf(const Ports& ports) {
  return ports.empty() ? "none" : join(mapped(ports, [](const Manifest::Port& port) { return quote(port.name); }));
}

/// The input whose name and an equals sign start the argument. Names and paths may both hold that sign.
std::optional<size_t> namedInput(const Ports& ports, const std::string& argument) {
  std::optional<size_t> longest;
  for (size_t k = 0; k < ports.size(); ++k) {
    if (!argument.starts_with(ports[k].name + '=')) continue;
    if (!longest || ports[k].name.size() > ports[*longest].name.size()) longest = k;
  }
  if (const size_t sign = argument.find('='); !longest && sign != std::string::npos) {
    if (std::filesystem::exists(argument)) return std::nullopt;
    throw UserError(text("the model has no input ", quote(argument.substr(0, sign)), "; it has ", namesOf(ports)));
  }
  return longest;
}

/// Files without a name go, in order, to the inputs that no argument names.
std::vector<std::optional<std::string>> assignFiles(const Ports& ports, const std::vector<std::string>& arguments) {
  std::vector<std::optional<std::string>> files(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::optional<size_t> k = namedInput(ports, argument)) {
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

/// NumPy's default types are float64 and, on Windows, int32, so people save those without meaning to.
Tensor withTypeOf(const Manifest::Port& port, const Tensor& tensor) {
  const bool narrows = tensor.type() == DType::F64 && port.dtype == DType::F32;
  const bool widens = tensor.type() == DType::I32 && port.dtype == DType::I64;
  if (!narrows && !widens) return tensor;
  std::cerr << "note: input " << quote(port.name) << ": converted from " << tensor.type() << " to " << port.dtype
            << '\n';
  Tensor converted(port.dtype, tensor.shape());
  for (int64_t k = 0, count = tensor.count(); k < count; ++k) {
    converted.set(k, applyScalar(ScalarOp::Cast, std::array{tensor.get(k)}, port.dtype));
  }
  return converted;
}

}  // namespace

Tensor readTensorFile(const std::filesystem::path& file) {
  if (file.extension() == ".pb" || file.extension() == ".PB") return readTensorProto(file);
  const std::string contents = readFile(file);
  try {
    return decodeNpy(contents);
  } catch (const UserError& error) {
    throw error.within(file.string());
  }
}

Tensor readInput(const Manifest::Port& port, const std::filesystem::path& file) {
  return withTypeOf(port, readTensorFile(file));
}

std::vector<Tensor> gatherInputs(PackageSession& session, const InputArguments& arguments) {
  DimensionSizes sizes;
  for (const std::string& argument : arguments.sizes) {
    const Assignment dimension("--size", argument);
    sizes[dimension.name()] = dimension.size();
  }
  const Ports& ports = session.manifest().inputs;
  const auto files = assignFiles(ports, arguments.files);
  std::vector<std::optional<Tensor>> given(ports.size());
  Ports seeded;
  for (size_t k = 0; k < ports.size(); ++k) {
    if (files[k]) {
      given[k] = readInput(ports[k], *files[k]);
    } else {
      seeded.push_back(ports[k]);
    }
  }
  if (!seeded.empty() && !arguments.files.empty()) std::cerr << "note: seeded values for " << namesOf(seeded) << '\n';
  return completeInputs(session, given, sizes, arguments.seed);
}

}  // namespace ingot::cli
