#include "tools/cache/package_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "backends/package/files.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace fs = std::filesystem;
namespace {

constexpr const char* kExtension = ".bundle";

/// Entries are machine code, so nobody else may put any there; and they hold the user's weights.
bool makePrivate(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path().parent_path(), ignored);
  for (const fs::path& each : {folder.parent_path(), folder}) mkdir(each.c_str(), S_IRWXU);
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) return false;
  return (status.st_mode & (S_IRWXG | S_IRWXO)) == 0 || chmod(folder.c_str(), status.st_mode & S_IRWXU) == 0;
}

bool isOwn(const fs::path& file) {
  struct stat status = {};
  return lstat(file.c_str(), &status) == 0 && status.st_uid == geteuid();
}

/// Lets one process compile while the others wait for its result. Each key has a byte of one file. It only saves work,
/// so where there are no locks, all go on.
class KeyLock {
 public:
  KeyLock(const fs::path& folder, const std::string& key)
      : descriptor_(open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)),
        byte_(static_cast<off_t>(std::hash<std::string>()(key) % INT32_MAX)) {}
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() {
    // Closing would not do, if a forked child has the descriptor too.
    set(F_UNLCK);
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool mustWait() const { return !set(F_WRLCK) && (errno == EAGAIN || errno == EACCES); }

 private:
  bool set(int16_t type) const {
    const struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1};
    return fcntl(descriptor_, F_OFD_SETLK, &range) == 0;
  }

  int descriptor_;
  off_t byte_;
};

}  // namespace

std::optional<fs::path> userCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return text(cache, "/ingot");
  if (const char* home = std::getenv("HOME"); home != nullptr && *home == '/') return text(home, "/.cache/ingot");
  return std::nullopt;
}

PackageCache::PackageCache(uint64_t mostBytes) : mostBytes_(mostBytes) {
  const std::optional<fs::path> root = userCacheFolder();
  if (mostBytes > 0 && root && makePrivate(*root / "packages")) folder_ = *root / "packages";
}

fs::path PackageCache::fileOf(const std::string& key) const { return folder_ / (key + kExtension); }

std::optional<Bundle> PackageCache::find(const std::string& key) const {
  if (folder_.empty() || !isOwn(fileOf(key))) return std::nullopt;
  try {
    // The time of an entry is that of its last use.
    utimensat(AT_FDCWD, fileOf(key).c_str(), nullptr, 0);
    return Bundle(fileOf(key));
  } catch (const UserError&) {
    return std::nullopt;
  }
}

Bundle PackageCache::findOrCompile(const Recipe& recipe) const {
  if (folder_.empty()) return Bundle(Bundle::contentsOf(recipe.compile()));
  const std::string key = recipe.key();
  if (std::optional<Bundle> found = find(key)) return *std::move(found);
  const KeyLock lock(folder_, key);
  for (; lock.mustWait(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) recipe.whileWaiting();
  if (std::optional<Bundle> found = find(key)) return *std::move(found);

  const Contents contents = Bundle::contentsOf(recipe.compile());
  std::optional<Bundle> stored = contents.size() <= mostBytes_ ? store(key, contents, recipe) : std::nullopt;
  return stored ? *std::move(stored) : Bundle(contents);
}

std::optional<Bundle> PackageCache::store(const std::string& key, const Contents& contents, const Recipe& recipe) const
    try {
  trimTo(mostBytes_ - contents.size());
  const TemporaryFolder staging(folder_);
  const fs::path file = staging.path() / "entry";
  writeFile(file, contents);
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  Bundle bundle(file);
  if (recipe.key() == key) staging.moveOut("entry", fileOf(key));
  return bundle;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

/// A process that has mapped an entry keeps its bytes.
void PackageCache::trimTo(uint64_t bytes) const {
  std::vector<std::tuple<fs::file_time_type, uint64_t, fs::path>> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    std::error_code gone;
    const uint64_t size = entry.file_size(gone);
    if (!gone && entry.path().extension() == kExtension) entries.emplace_back(entry.last_write_time(gone), size, entry);
  }
  std::ranges::sort(entries, std::greater());
  uint64_t total = 0;
  for (const auto& [time, size, file] : entries) {
    total += size;
    if (total > bytes) unlink(file.c_str());
  }
}

}  // namespace ingot
