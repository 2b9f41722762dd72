#include "backends/package/writer.hpp"

#include <fstream>
#include <ranges>
#include <set>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"
#include "runtime_stub/runtime/schedule_format.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace format = runtime_v1::format;
namespace {

std::optional<Manifest> manifestIn(const fs::path& folder) {
  try {
    return readManifest(folder);
  } catch (const UserError&) {
    return std::nullopt;
  }
}

/// Either of two files vouches for it, so that a damaged package can be compiled over.
bool isPackage(const fs::path& folder) {
  uint64_t magic = 0;
  std::ifstream(folder / format::kScheduleFile, std::ios::binary).read(reinterpret_cast<char*>(&magic), sizeof magic);
  const bool hasRuntime = fs::exists(folder / "runtime/schedule_format.hpp") || fs::exists(folder / "web/engine.mjs");
  return magic == format::kScheduleMagic ? hasRuntime : manifestIn(folder).has_value();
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

/// The files of the package in `old` that the compiler wrote. Where its manifest lists none, or is damaged, those
/// that every package has are taken to be the same as in `fresh`.
std::set<fs::path> generatedFilesIn(const fs::path& old, const Package& fresh) {
  const Manifest manifest = manifestIn(old).value_or(fresh.manifest);
  std::set<fs::path> files(manifest.files.begin(), manifest.files.end());
  files.insert(Manifest::kFile);
  if (!manifest.files.empty()) return files;
  for (const std::string& path : fresh.manifest.files) {
    if (path != fresh.manifest.header() && !path.starts_with("kernels/")) files.insert(path);
  }
  files.insert({manifest.header(), manifest.code.object});
  for (const Manifest::Module& module : manifest.code.modules) files.insert(module.file);
  if (manifest.embedding) files.insert(manifest.embedding->object);
  return files;
}

/// Gives the new package whatever the user put in the old one. The old one stays whole, in case this fails.
struct UserFiles {
  fs::path old;
  fs::path fresh;
  std::set<fs::path> generated;

  void keepFolder(const fs::path& folder) const {
    for (const fs::directory_entry& entry : fs::directory_iterator(old / folder)) {
      const fs::path path = folder / entry.path().filename();
      const bool isFolder = is_directory(entry.symlink_status());
      if (!isFolder && generated.contains(path)) continue;
      if (exists(symlink_status(fresh / path)) && !(isFolder && is_directory(fresh / path))) {
        throw UserError(entry.path().string() + " is not the old package's, and the new one needs its name",
                        "move it, or give -o a new folder");
      }
      if (isFolder) create_directory(fresh / path);
      isFolder ? keepFolder(path) : keepFile(path);
    }
    permissions(fresh / folder, status(old / folder).permissions());
  }

  /// As a link where possible, so that it stays the same file, whatever its size or kind.
  void keepFile(const fs::path& path) const {
    std::error_code error;
    create_hard_link(old / path, fresh / path, error);
    if (error == std::errc::cross_device_link) {
      throw UserError((old / path).string() + " is on another file system than the package", "give -o a new folder");
    }
    if (error) copy(old / path, fresh / path, fs::copy_options::copy_symlinks);
  }
};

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

void writePackage(const Package& package, const fs::path& folder) {
  checkPackageDestination(folder);
  const fs::path destination = resolved(folder);
  fs::create_directories(destination.parent_path());

  const TemporaryFolder staging(destination.parent_path());
  const fs::path fresh = staging.path() / "package";
  // Backwards, so that the weights come before the schedule, which would have them packed only for their checksum.
  for (const auto& [path, contents] : package.files | std::views::reverse) writeFile(fresh / path, contents);
  checkPackageDestination(folder);
  if (fs::exists(destination)) UserFiles{destination, fresh, generatedFilesIn(destination, package)}.keepFolder({});
  staging.moveOut(fresh.filename(), destination);
}

}  // namespace ingot
