#include "tools/checking/extraction.hpp"

#include "backends/package/files.hpp"
#include "backends/package/launches_file.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/host/descriptions.hpp"
#include "tools/host/interception.hpp"
#include "tools/host/npy.hpp"
#include "tools/plans/extracted_entry.hpp"
#include "tools/plans/plan_file.hpp"
#include "tools/plans/readable_formulas.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

std::string fileFor(const Signature& signature, size_t buffer) {
  const auto& buffers = signature.buffers;
  const auto earlier = std::ranges::count(std::span(buffers).first(buffer), buffers[buffer].name, &Declaration::name);
  return text(buffers[buffer].name, earlier == 0 ? "" : text('-', earlier + 1));
}

/// NumPy has no narrow types.
Tensor forNumPy(const Tensor& tensor) {
  if (!isNarrow(tensor.type())) return tensor;
  Tensor bytes(DType::U8, tensor.shape());
  std::copy_n(tensor.data(), tensor.bytes(), bytes.data());
  return bytes;
}

}  // namespace

Extraction::Extraction(const fs::path& package, const std::string& id, size_t module)
    : manifest_(readManifest(package)), module_(module), launches_(package, module) {
  const auto found = std::ranges::find(manifest_.kernels, id, &Manifest::Kernel::id);
  if (found == manifest_.kernels.end())
    throw UserError("there is no launch " + quote(id), "see the ids with: ingot inspect PKG --kernels");
  number_ = found - manifest_.kernels.begin();
}

void Extraction::takeValues(PackageSession& session, const InputSource& inputs) {
  if (std::ranges::any_of(record().buffers, &LaunchRecord::Buffer::isImage))
    throw UserError("the launch reads or writes images", "compile the model without --opencl-images");
  session.bind(inputs(session));
  interceptLaunches(session, [&](HeldLaunch& launch) {
    // A launch's own id stands for the variant that these inputs pick.
    const size_t first = launch.number() - manifest_.kernels[launch.number()].variant;
    if ((launch.number() != number_ && first != number_) || snapshot_ || !launch.hasWork()) return launch.run();
    number_ = launch.number();
    const Signature& signature = record().signature;
    snapshot_ = {launch.symbols()};
    const auto before =
        mapped(counting(signature.buffers.size()), [&](size_t k) { return launch.read(k, signature.buffers[k]); });
    const auto results = launch.runWatching(signature, record().updated);
    for (const size_t k : counting(before.size())) {
      const std::string name = fileFor(signature, k);
      if (signature.buffers[k].role() == Operand::Role::Scratch) continue;
      snapshot_->values[name + ".npy"] = results.contains(k) ? results.at(k).values : before[k];
      if (results.contains(k) && results.at(k).isUpdate) snapshot_->values[name + "-before.npy"] = before[k];
    }
  });
  if (!snapshot_)
    throw UserError("the launch does not run for these inputs", "give inputs, or sizes with --size, that reach it");
}

Json Extraction::describe() const {
  const Manifest::Kernel& first = manifest_.kernels[number_];
  const auto sharers = filtered(counting(manifest_.kernels.size()), [&](size_t other) {
    return other != number_ && inModule(other).function == kernel().function;
  });
  Json json = {{"id", first.id},
               {"target", manifest_.code.target},
               {"module", manifest_.code.modules[module_].name},
               {"generator", kernel().generator},
               {"options", optionsJson(kernel())},
               {"origins", first.origins},
               {"shared_with", mapped(sharers, [&](size_t other) { return manifest_.kernels[other].id; })}};
  Signature signature = record().signature;
  ReadableFormulas formulas(launches_.symbols());
  if (launches_.namesTensors()) signature.forEachFormula([&](std::string& each) { each = formulas.rewrite(each); });
  if (!formulas.sizes().empty()) json["sizes"] = formulas.sizes();
  json.update(signatureJson(signature));
  json["buffers"] =
      mapped(counting(signature.buffers.size()), [&](size_t k) { return describeBuffer(k, signature.buffers[k]); });
  const auto nameOf = [&](const std::string& name) { return launches_.namesTensors() ? formulas.nameOf(name) : name; };
  if (snapshot_) json["values"] = describeValues(nameOf);
  return json;
}

std::optional<std::string> Extraction::write(const fs::path& folder) const {
  const auto writeTensors = [&](const std::map<std::string, Tensor>& tensors) {
    for (const auto& [file, tensor] : tensors) writeFile(folder / file, encodeNpy(forNumPy(tensor)));
  };
  writeFile(folder / "signature.json", formatJson(describe()));
  if (snapshot_) writeTensors(snapshot_->values);
  if (kernel().generator == "hand-written") return "its kernel is hand-written already";
  const SourceFile own = launches_.sourceOf(kernel().function);
  writeFile(folder / own.name, own.text);

  ExtractedEntry entry;
  try {
    entry = entryFor(number_, launches_, mapped(counting(manifest_.kernels.size()), [&](size_t k) {
                       return static_cast<size_t>(inModule(k).function);
                     }));
  } catch (const UserError& error) {
    return error.what();
  }
  for (const SourceFile& source : entry.sources) writeFile(folder / source.name, source.text);
  writeTensors(entry.constants);
  Json plan = Json::parse(manifest_.plan);
  plan["replacements"] = Json::array({entry.json});
  writeFile(folder / "plan.json", formatPlan(plan));
  return std::nullopt;
}

const Manifest::Kernel& Extraction::inModule(size_t launch) const {
  const Manifest::Kernel& first = manifest_.kernels[launch];
  return module_ == 0 ? first : first.fallbacks.at(module_ - 1);
}

Json Extraction::describeBuffer(size_t k, const Declaration& declaration) const {
  const LaunchRecord::Buffer& buffer = record().buffers[k];
  const std::string layout = declaration.isPacked       ? "packed"
                             : declaration.axes.empty() ? "row-major"
                                                        : text("axes [", join(declaration.axes), ']');
  Json json = {{"name", declaration.name}, {"type", text(declaration.dtype)},  {"shape", declaration.shape},
               {"layout", layout},         {"declaration", text(declaration)}, {"note", buffer.note}};
  if (const auto& tensor = buffer.whole ? buffer.whole : buffer.part) {
    json["tensor"] = tensor->name;
    if (declaration.isPacked)
      json["plain"] = text(Declaration{declaration.name, declaration.dtype, tensor->declaration.tensorShape()});
  }
  const std::string file = fileFor(record().signature, k) + ".npy";
  if (snapshot_ && snapshot_->values.contains(file)) json["file"] = file;
  return json;
}

Json Extraction::describeValues(const std::function<std::string(const std::string&)>& nameOf) const {
  const step::Launch launch = record().signature.launchWith(snapshot_->symbols);
  Json symbols = Json::object();
  for (const std::string& name : record().signature.names()) {
    if (snapshot_->symbols.contains(name)) symbols[nameOf(name)] = snapshot_->symbols.at(name).value();
  }
  return {{"symbols", symbols},
          {"scalars", staticSizes(launch.scalars)},
          {"tasks", launch.tasks.value()},
          {"local_bytes", launch.scratchBytes.value()}};
}

}  // namespace ingot
