#include "backends/package/writer.hpp"

#include <fstream>

#include "backends/package/data_object.hpp"
#include "backends/package/files.hpp"
#include "backends/package/glue.hpp"
#include "backends/package/identifiers.hpp"
#include "backends/package/launches_file.hpp"
#include "backends/package/schedule_encoder.hpp"
#include "compiler/support/error.hpp"
#include "runtime_stub/runtime/kernel.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace format = runtime_v1::format;
namespace {

struct RuntimeFile {
  std::string_view path;
  std::string_view contents;
};

constexpr RuntimeFile kRuntimeFiles[] = {
#include "runtime_files.inc"
};

/// Either of two files vouches for it, so that a damaged package can be compiled over.
bool isPackage(const fs::path& folder) {
  uint64_t magic = 0;
  std::ifstream(folder / format::kScheduleFile, std::ios::binary).read(reinterpret_cast<char*>(&magic), sizeof magic);
  if (magic == format::kScheduleMagic) return fs::exists(folder / "runtime" / "schedule_format.hpp");
  try {
    readManifest(folder);
    return true;
  } catch (const UserError&) {
    return false;
  }
}

/// Empty folders do not count: a build system makes those for a command's outputs before it runs the command.
bool holdsFiles(const fs::path& folder) {
  return std::ranges::any_of(fs::recursive_directory_iterator(folder),
                             [](const fs::directory_entry& entry) { return !is_directory(entry.symlink_status()); });
}

/// Without links or a trailing slash.
fs::path resolved(const fs::path& folder) {
  const fs::path path = fs::weakly_canonical(fs::absolute(folder));
  return path.has_filename() ? path : path.parent_path();
}

void writeCode(const CpuCode& code, const Manifest::Code& files, const fs::path& folder) {
  writeFile(folder / files.object, code.source.empty() ? code.object : code.source);
  if (!code.sharedObject.empty()) writeFile(folder / files.modules.front().file, code.sharedObject);
}

/// The object holds the modules too, so that an application which links it needs no file of them.
void writeCode(const GpuCode& code, const Manifest::Code& files, const fs::path& folder) {
  const ingot_kernel_table header{files.fingerprint, code.modules.size()};
  std::string table(reinterpret_cast<const char*>(&header), sizeof header);
  for (size_t k = 0; k < code.modules.size(); ++k) {
    writeFile(folder / files.modules[k].file, code.modules[k].text);
    table.append(code.modules[k].text).push_back('\0');
  }
  const fs::path scratch = folder / "table";
  writeFile(scratch, table);
  writeDataObject({{files.symbol, scratch}}, files.architecture(), folder / files.object);
  fs::remove(scratch);
}

void writeFiles(const CompiledModel& model, const Manifest& manifest, const fs::path& folder) {
  for (const RuntimeFile& file : kRuntimeFiles) writeFile(folder / file.path, file.contents);
  writeFile(folder / "CMakeLists.txt", cmakeProject(manifest));
  writeFile(folder / "include" / (model.name + ".hpp"), typedHeader(manifest));
  std::visit([&](const auto& code) { writeCode(code, manifest.code, folder); }, model.code);
  const WeightsLayout weights = writeWeights(model.schedule.weights, folder / format::kWeightsFile);
  writeFile(folder / format::kScheduleFile, encodeSchedule(model.schedule, manifest.code, folder, weights));
  if (const auto& embedding = manifest.embedding) {
    writeDataObject({{embedding->scheduleSymbol, folder / format::kScheduleFile},
                     {embedding->weightsSymbol, folder / format::kWeightsFile}},
                    manifest.code.architecture(), folder / embedding->object);
  }
  writeLaunchesFile(model, folder);
  writeFile(folder / Manifest::kFile, toJson(manifest));
}

void keepOtherEntries(const fs::path& old, const fs::path& fresh) {
  using enum fs::copy_options;
  for (const fs::directory_entry& entry : fs::directory_iterator(old)) {
    const fs::path kept = fresh / entry.path().filename();
    if (!fs::exists(kept)) fs::copy(entry.path(), kept, recursive | copy_symlinks);
  }
}

}  // namespace

void checkPackageDestination(const fs::path& folder) {
  if (folder.empty()) throw UserError("the package's path is empty");
  if (!fs::exists(folder)) return;
  const std::string fix = "give -o a new folder";
  if (!fs::is_directory(folder)) throw UserError(folder.string() + " is a file, not a package", fix);
  if (holdsFiles(folder) && !isPackage(folder)) {
    throw UserError(folder.string() + " is not a package, and is not empty", fix);
  }
  if (fs::equivalent(folder, ".")) {
    throw UserError(folder.string() + " is the current folder, which cannot be replaced", fix);
  }
}

Manifest writePackage(const CompiledModel& model, const fs::path& folder, const PackageOptions& options) {
  invariant(packageNameFor(model.name) == model.name, "a package's name must be a free identifier");
  checkPackageDestination(folder);
  const fs::path destination = resolved(folder);
  fs::create_directories(destination.parent_path());

  Manifest manifest = describePackage(model, options);
  const TemporaryFolder staging(destination.parent_path());
  const fs::path fresh = staging.path() / "package";
  writeFiles(model, manifest, fresh);
  checkPackageDestination(folder);
  if (fs::exists(destination)) keepOtherEntries(destination, fresh);
  staging.moveOut(fresh.filename(), destination);
  return manifest;
}

}  // namespace ingot
