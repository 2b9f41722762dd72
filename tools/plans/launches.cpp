#include "tools/plans/launches.hpp"

#include <fstream>

#include "backends/package/files.hpp"
#include "backends/package/launches_file.hpp"
#include "backends/package/manifest.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"
#include "tools/plans/replacement_entries.hpp"

namespace ingot {
namespace {

using Names = std::vector<std::string>;

std::optional<LaunchRecord::ModelTensor> tensorIn(const Json& buffer, const char* key) {
  if (!buffer.contains(key)) return std::nullopt;
  const Json& json = buffer[key];
  return {{json.at("tensor"), json.at("graphs"), Declaration::parse(json.at("declaration").get<std::string>())}};
}

LaunchRecord recordOf(const Json& json, const Names& when) {
  LaunchRecord record{.signature = signatureOf(PlanField(json.at("signature"))),
                      .block = json.value("block", size_t{0}),
                      .variant = json.value("variant", size_t{0}),
                      .when = concatenated(when, json.value("when", Names()))};
  if (json.contains("supply"))
    record.supplied = {json["supply"].at("entry"), json["supply"].at("kernel"), json["supply"].at("purpose")};
  for (const size_t k : counting(record.signature.buffers.size())) {
    const Json& buffer = json.at("buffers").at(k);
    record.buffers.push_back({.value = buffer.value("value", ""),
                              .note = buffer.at("note"),
                              .isImage = buffer.at("image"),
                              .isKept = buffer.value("kept", false),
                              .offset = buffer.value("offset", uint64_t{0}),
                              .whole = tensorIn(buffer, "whole"),
                              .part = tensorIn(buffer, "part")});
    if (buffer.contains("room")) record.buffers.back().room = buffer["room"].get<std::pair<std::string, std::string>>();
    if (buffer.at("updated")) record.updated.push_back(k);
  }
  return record;
}

/// A hand-written kernel gets each buffer as a pointer alone.
std::string withoutOffsets(std::string kernel) {
  for (size_t k = std::ranges::count(kernel.substr(0, kernel.find('{')), ','); k + 1 > 0; --k)
    kernel = replaced(replaced(kernel, text(", long start", k), ""), text(" + start", k), "");
  return kernel;
}

}  // namespace

std::string functionIn(const std::string& module, size_t function) {
  const size_t name = module.find(text(" kernel_", function, '('));
  if (name == std::string::npos) return "";
  const size_t start = module.rfind('\n', name) + 1;
  return module.substr(start, module.find("\n}\n", start) + 2 - start);
}

Launches::Launches(std::filesystem::path package, size_t module) : package_(std::move(package)), module_(module) {
  try {
    const Json json = Json::parse(readLaunchesFile(package_));
    const Names when = json.value("when", Names());
    if (!json.at("modules").empty())
      records_ = mapped(json["modules"].at(module), [&](const Json& each) { return recordOf(each, when); });
    namesTensors_ = json.value("version", 1) == kLaunchesVersion;
    const Json symbols = json.value("symbols", Json::object());
    for (const auto& [name, symbol] : symbols.items())
      symbols_[name] = {{symbol.at("bounds").at(0), symbol.at("bounds").at(1)}, symbol.at("dimension")};
    if (!json.at("listings").empty()) listings_ = json["listings"].at(module);
  } catch (const Json::exception& error) {
    throw UserError(text(package_.string(), " is damaged: ", error.what()), "compile the model again");
  }
  if (records_.size() != readManifest(package_).kernels.size())
    throw UserError(text("the files of ", package_.string(), " come from different compiles"),
                    "compile the model again");
}

Tensor Launches::constantOf(size_t launch, size_t buffer) const {
  const Declaration& declaration = records_[launch].signature.buffers[buffer];
  Tensor tensor(declaration.dtype, staticSizes(declaration.shapeWith({})));
  const std::filesystem::path file = package_ / runtime_v1::format::kWeightsFile;
  std::ifstream weights(file, std::ios::binary);
  weights.seekg(static_cast<std::streamoff>(records_[launch].buffers[buffer].offset));
  if (!weights.read(reinterpret_cast<char*>(tensor.data()), static_cast<std::streamsize>(tensor.bytes())))
    throw UserError(file.string() + " is missing or damaged", "compile the model again");
  return tensor;
}

SourceFile Launches::sourceOf(size_t function) const {
  const Manifest::Code code = readManifest(package_).code;
  if (code.isForWeb())
    throw UserError("a package for the web has no kernels to edit", "compile for cpu, c, opencl or cuda");
  if (!code.isForGpu()) return {listings_.at(function).first, listings_.at(function).second};
  const std::string module = readFile(package_ / code.modules[module_].file);
  const std::string kernel = replaced(functionIn(module, function), text("kernel_", function), "kernel_0") + '\n';
  if (code.target == "opencl") return {"kernel.cl", "__kernel " + withoutOffsets(kernel)};
  std::string heading;
  std::istringstream lines(module);
  for (std::string line; std::getline(lines, line) && line.find(".entry") == std::string::npos;) {
    if (line.starts_with('.')) heading += line + '\n';
  }
  return {"kernel.ptx", heading + '\n' + kernel};
}

}  // namespace ingot
