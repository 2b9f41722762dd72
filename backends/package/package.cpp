#include "backends/package/package.hpp"

#include "backends/package/data_object.hpp"
#include "backends/package/glue.hpp"
#include "backends/package/identifiers.hpp"
#include "backends/package/launches_file.hpp"
#include "backends/package/schedule_encoder.hpp"
#include "backends/package/web.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/generation/format.hpp"
#include "runtime_stub/runtime/kernel.hpp"

namespace ingot {
namespace {

namespace format = runtime_v1::format;

struct RuntimeFile {
  std::string_view path;
  std::string_view contents;
};

const RuntimeFile kRuntimeFiles[] = {
#include "runtime_files.inc"
};

void addCode(const CpuCode& code, const Manifest::Code& names, Package& package) {
  if (!names.isNative()) return;
  package.files.emplace(names.object, code.source.empty() ? code.object : code.source);
  if (!code.sharedObject.empty()) package.files.emplace(names.modules.front().file, code.sharedObject);
}

/// The object holds the modules too, so that an application which links it needs no file of them.
void addCode(const GpuCode& code, const Manifest::Code& names, Package& package) {
  const ingot_kernel_table header{names.fingerprint, code.modules.size()};
  std::string table(reinterpret_cast<const char*>(&header), sizeof header);
  for (size_t k = 0; k < code.modules.size(); ++k) {
    package.files.emplace(names.modules[k].file, code.modules[k].text);
    table.append(code.modules[k].text).push_back('\0');
  }
  package.files.emplace(names.object, dataObject({{names.symbol, Contents(table)}}, names.triple));
}

/// A schedule records the weights' checksum, so it is sealed only when it is read.
Contents sealedLater(const std::string& start, const std::string& schedule,
                     const std::shared_ptr<WeightsFile>& weights) {
  return {start.size() + schedule.size(),
          [=](const auto& reader) { Contents(start + sealSchedule(schedule, weights->trailer())).read(reader); }};
}

/// Appends those of `more` that `all` lacks, and gives each one's position.
std::vector<size_t> shareWeights(std::vector<Weight>& all, const std::vector<Weight>& more) {
  std::map<std::string, size_t> positions;
  for (size_t k = 0; k < all.size(); ++k) positions.emplace(all[k].identity, k);
  return mapped(more, [&](const Weight& weight) {
    const auto [entry, isNew] = positions.emplace(weight.identity, all.size());
    if (isNew) all.push_back(weight);
    return entry->second;
  });
}

void addSchedulesAndWeights(const CompiledModel& model, Package& package) {
  auto& [manifest, files] = package;
  std::vector<Weight> all = model.schedule.weights;
  const auto ofSteps =
      model.steps && model.steps->schedule ? shareWeights(all, model.steps->schedule->weights) : std::vector<size_t>();
  const auto weights = std::make_shared<WeightsFile>(all);
  manifest.weightBytes = static_cast<int64_t>(weights->offsets().back());
  files.emplace(format::kWeightsFile,
                Contents(weights->size(), [weights](const Contents::Reader& reader) { weights->read(reader); }));
  files.emplace(format::kScheduleFile,
                sealedLater("", encodeSchedule(model.schedule, manifest.code, package, weights->offsets()), weights));
  if (!model.steps) return;
  const auto& [settings, schedule, code, tokenizer] = *model.steps;
  for (const auto& [name, contents] : tokenizer) files.emplace("tokenizer/" + name, contents);
  std::visit([&](const auto& own) { addCode(own, *package.manifest.steps, package); }, code);
  const std::vector<uint64_t> offsets = picked(weights->offsets(), ofSteps);
  files.emplace(format::kGenerationFile,
                schedule ? sealedLater(settings, encodeSchedule(*schedule, *manifest.steps, package, offsets), weights)
                         : Contents(settings));
}

/// It refers to the package's other files as they are now.
Contents embeddedData(const Package& package, const Manifest::Embedding& embedding) {
  std::vector<EmbeddedFile> symbols = {{embedding.weightsSymbol, package.files.at(format::kWeightsFile)},
                                       {embedding.scheduleSymbol, package.files.at(format::kScheduleFile)}};
  if (package.manifest.steps)
    symbols.push_back({embedding.generationSymbol, package.files.at(format::kGenerationFile)});
  return dataObject(symbols, package.manifest.code.triple);
}

}  // namespace

void Package::hold() {
  for (const char* name : {format::kWeightsFile, format::kScheduleFile, format::kGenerationFile}) {
    if (files.contains(name)) files.at(name).hold();
  }
  if (const auto& embedding = manifest.embedding) files.at(embedding->object) = embeddedData(*this, *embedding);
}

Package buildPackage(const CompiledModel& model, const PackageOptions& options) {
  invariant(packageNameFor(model.name) == model.name, "a package's name must be a free identifier");
  Package package{describePackage(model, options)};
  auto& [manifest, files] = package;
  const bool isNative = manifest.code.isNative();
  const bool isForWeb = manifest.code.isForWeb();
  for (const RuntimeFile& file : kRuntimeFiles) {
    if (file.path.starts_with("web/") ? isForWeb : isNative) files.emplace(file.path, file.contents);
  }
  if (isNative) files.emplace("CMakeLists.txt", cmakeProject(manifest));
  if (isNative) files.emplace(manifest.header(), typedHeader(manifest));
  std::visit([&](const auto& code) { addCode(code, package.manifest.code, package); }, model.code);
  if (isForWeb) addWebModules(model, package);
  addSchedulesAndWeights(model, package);
  if (isForWeb) addWebEntry(package);
  if (const auto& embedding = manifest.embedding) files.emplace(embedding->object, embeddedData(package, *embedding));
  files.emplace(kLaunchesFile, encodeLaunches(model));
  for (const auto& [path, contents] : files) manifest.files.push_back(path);
  files.emplace(Manifest::kFile, toJson(manifest));
  return package;
}

}  // namespace ingot
