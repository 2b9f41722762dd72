#include "tools/cli/extraction.hpp"

#include <iostream>

#include "backends/package/files.hpp"
#include "backends/package/writer.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/cli/inputs.hpp"
#include "tools/cli/launches.hpp"
#include "tools/cli/model.hpp"
#include "tools/cli/plan_file.hpp"
#include "tools/host/interception.hpp"
#include "tools/host/npy.hpp"

namespace ingot::cli {
namespace fs = std::filesystem;
namespace {

/// The first time that a launch runs in a call.
struct Snapshot {
  FormulaNames symbols;
  /// By file name: each input before it, and each output after.
  std::map<std::string, Tensor> values;
};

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

Snapshot capture(PackageSession& session, size_t number, const LaunchRecord& record) {
  const Signature& signature = record.signature;
  std::optional<Snapshot> snapshot;
  interceptLaunches(session, [&](HeldLaunch& launch) {
    if (launch.number() != number || snapshot || !launch.hasWork()) return launch.run();
    snapshot = {launch.symbols()};
    const auto before =
        mapped(counting(signature.buffers.size()), [&](size_t k) { return launch.read(k, signature.buffers[k]); });
    const auto results = launch.runWatching(signature, record.updated);
    for (const size_t k : counting(before.size())) {
      const std::string name = fileFor(signature, k);
      if (signature.buffers[k].role() == Operand::Role::Scratch) continue;
      snapshot->values[name + ".npy"] = results.contains(k) ? results.at(k).values : before[k];
      if (results.contains(k) && results.at(k).isUpdate) snapshot->values[name + "-before.npy"] = before[k];
    }
  });
  if (snapshot) return *snapshot;
  throw UserError("the launch does not run for these inputs", "give inputs, or sizes with --size, that reach it");
}

class Extraction {
 public:
  Extraction(const fs::path& package, const std::string& id, size_t module)
      : manifest_(readManifest(package)), module_(module), launches_(package, module) {
    const auto found = std::ranges::find(manifest_.kernels, id, &Manifest::Kernel::id);
    if (found == manifest_.kernels.end())
      throw UserError("there is no launch " + quote(id), "see the ids with: ingot inspect PKG --kernels");
    number_ = found - manifest_.kernels.begin();
  }

  void takeValues(PackageSession& session, const InputArguments& inputs) {
    if (std::ranges::any_of(record().buffers, &LaunchRecord::Buffer::isImage))
      throw UserError("the launch reads or writes images", "compile the model without --opencl-images");
    session.bind(gatherInputs(session, inputs));
    snapshot_ = capture(session, number_, record());
  }

  Json describe() const {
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
    json.update(record().entry);
    json["buffers"] = mapped(counting(record().buffers.size()), [&](size_t k) { return describeBuffer(k); });
    if (snapshot_) json["values"] = describeValues();
    return json;
  }

  void print() const {
    const Manifest::Kernel& first = manifest_.kernels[number_];
    std::cout << first.id << ": " << kernel().generator << " for " << manifest_.code.modules[module_].name << ", from "
              << join(mapped(first.origins, quote)) << '\n';
    std::vector<Row> rows;
    for (const size_t k : counting(record().buffers.size())) {
      const std::string declaration = text(record().signature.buffers[k]);
      const LaunchRecord::Buffer& buffer = record().buffers[k];
      rows.push_back({declaration, buffer.plain == declaration ? buffer.note : "or " + buffer.plain});
    }
    printTable(rows, "ll", "  ");
    for (const auto& member : record().entry.items()) {
      if (member.key() != "buffers") std::cout << "  " << member.key() << ": " << member.value().dump() << '\n';
    }
  }

  void write(const fs::path& folder) const {
    writeFile(folder / "signature.json", formatJson(describe()));
    if (snapshot_) {
      for (const auto& [file, tensor] : snapshot_->values) writeFile(folder / file, encodeNpy(forNumPy(tensor)));
    }
    if (record().supplier) return;
    const SourceFile source = launches_.sourceOf(kernel().function);
    writeFile(folder / source.name, source.text);
    const std::string& id = manifest_.kernels[number_].id;
    Json entry = {
        {"launch", id}, {"source", manifest_.code.isForGpu() ? source.name : "kernel.c"}, {"function", "kernel_0"}};
    entry.update(record().entry);
    Json plan = Json::parse(manifest_.plan);
    if (plan.value("module", module_) != module_) plan.erase("kernels");
    plan.update({{"target", manifest_.code.target}, {"module", module_}});
    // The options decide how constants are packed.
    plan["kernels"][id] = optionsJson(kernel());
    plan["replacements"] = Json::array({entry});
    writeFile(folder / "plan.json", formatPlan(plan));
  }

 private:
  const Manifest::Kernel& inModule(size_t launch) const {
    const Manifest::Kernel& first = manifest_.kernels[launch];
    return module_ == 0 ? first : first.fallbacks.at(module_ - 1);
  }
  const Manifest::Kernel& kernel() const { return inModule(number_); }
  const LaunchRecord& record() const { return launches_.records()[number_]; }

  Json describeBuffer(size_t k) const {
    const Declaration& declaration = record().signature.buffers[k];
    Json json = {
        {"name", declaration.name},         {"type", text(declaration.dtype)},
        {"shape", declaration.shape},       {"layout", declaration.layout.empty() ? "row-major" : declaration.layout},
        {"declaration", text(declaration)}, {"note", record().buffers[k].note}};
    if (record().buffers[k].plain != text(declaration)) json["plain"] = record().buffers[k].plain;
    const std::string file = fileFor(record().signature, k) + ".npy";
    if (snapshot_ && snapshot_->values.contains(file)) json["file"] = file;
    return json;
  }

  Json describeValues() const {
    const step::Launch launch = record().signature.launchWith(snapshot_->symbols);
    Json symbols = Json::object();
    for (const std::string& formula : record().signature.formulas()) {
      for (const std::string& name : namesIn(formula)) {
        if (snapshot_->symbols.contains(name)) symbols[name] = snapshot_->symbols.at(name).value();
      }
    }
    return {{"symbols", symbols},
            {"scalars", staticSizes(launch.scalars)},
            {"tasks", launch.tasks.value()},
            {"local_bytes", launch.scratchBytes.value()}};
  }

  Manifest manifest_;
  size_t module_;
  Launches launches_;
  size_t number_ = 0;
  std::optional<Snapshot> snapshot_;
};

/// A kernel can be read, and replaced, without its device.
std::optional<PackageSession> openIfPossible(const fs::path& package, const SessionOptions& options) {
  try {
    return PackageSession(package, options);
  } catch (const MissingDevice& error) {
    if (options.device) throw;
    std::cerr << "note: no values are written, since the package cannot run here: " << error.what() << '\n';
    return std::nullopt;
  }
}

}  // namespace

void inspectKernel(const InspectArguments& arguments) {
  if (arguments.extract) requireNewFolder(*arguments.extract, "--extract");
  const TemporaryFolder scratch;
  const fs::path package = packageOf(arguments.model, scratch);
  std::optional<PackageSession> session =
      arguments.extract ? openIfPossible(package, arguments.inputs.session) : std::nullopt;
  Extraction extraction(package, *arguments.kernel, session ? session->module() : 0);
  if (session) extraction.takeValues(*session, arguments.inputs);
  if (arguments.extract) fillNewFolder(*arguments.extract, [&](const fs::path& folder) { extraction.write(folder); });
  if (arguments.json) return printJson(extraction.describe());
  extraction.print();
  if (arguments.extract) std::cout << "wrote " << arguments.extract->string() << '\n';
}

}  // namespace ingot::cli
