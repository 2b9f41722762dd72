#include "cpu_quota.hpp"

#ifdef __linux__

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace ingot::runtime_v1 {
namespace {

class Lines {
 public:
  Lines(const char* folder, const char* name) {
    std::snprintf(line_, sizeof line_, "%s/%s", folder, name);
    file_ = std::fopen(line_, "re");
  }
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines() {
    if (file_ != nullptr) std::fclose(file_);
  }

  /// Null at the end, and if there is no such file.
  char* next() { return file_ != nullptr ? std::fgets(line_, sizeof line_, file_) : nullptr; }

 private:
  std::FILE* file_;
  char line_[PATH_MAX];
};

/// Takes the next field off the front of `rest`.
char* take(char*& rest, const char* separators = " \n") {
  char* const field = rest;
  rest += std::strcspn(rest, separators);
  if (*rest != 0) *rest++ = 0;
  return field;
}

bool listsCpu(char* controllers) {
  while (*controllers != 0) {
    if (std::strcmp(take(controllers, ","), "cpu") == 0) return true;
  }
  return false;
}

/// 0 if there is none, as where the file says "max".
int64_t numberIn(const char* folder, const char* name, bool isSecond = false) {
  Lines file(folder, name);
  char* line = file.next();
  if (line != nullptr && isSecond) take(line);
  return line != nullptr ? std::strtoll(line, nullptr, 10) : 0;
}

/// The tightest limit of a group and of those above it, as far up as this mount of their hierarchy shows them.
int64_t limitOf(const char* root, const char* mount, const char* group, bool isVersion2) {
  char folder[PATH_MAX];
  std::snprintf(folder, sizeof folder, "%s%s%s", root, mount, group);
  const char* const top = folder + std::strlen(root) + std::strlen(mount);
  int64_t least = INT32_MAX;
  while (true) {
    const int64_t quota = numberIn(folder, isVersion2 ? "cpu.max" : "cpu.cfs_quota_us");
    const int64_t period = quota > 0 ? numberIn(folder, isVersion2 ? "cpu.max" : "cpu.cfs_period_us", isVersion2) : 0;
    if (period > 0) least = std::min(least, ((quota - 1) / period) + 1);
    char* const last = std::strrchr(folder, '/');
    if (last == nullptr || last < top) return least;
    *last = 0;
  }
}

int64_t limitOf(const char* root, const char* group, bool isVersion2) {
  // A sandbox may list no mounts, so the usual place counts too.
  int64_t least = limitOf(root, isVersion2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu", group, isVersion2);
  Lines mounts(root, "proc/self/mountinfo");
  // Each is: id, parent, device, the part that is shown, where, options... - type, source, options.
  while (char* line = mounts.next()) {
    char* kind = std::strstr(line, isVersion2 ? " - cgroup2 " : " - cgroup ");
    if (kind == nullptr) continue;
    char* options = std::strrchr(kind, ' ') + 1;
    if (!isVersion2 && !listsCpu(take(options))) continue;
    for (int skipped = 0; skipped < 3; ++skipped) take(line);
    const char* const shown = take(line);
    const char* const mount = take(line);
    const size_t length = std::strcmp(shown, "/") == 0 ? 0 : std::strlen(shown);
    if (std::strncmp(group, shown, length) == 0 && (group[length] == '/' || group[length] == 0))
      least = std::min(least, limitOf(root, mount, group + length, isVersion2));
  }
  return least;
}

}  // namespace

int32_t cpuQuota(const char* root) {
  int64_t least = INT32_MAX;
  Lines groups(root, "proc/self/cgroup");
  // Each is hierarchy:controllers:group, and version 2 names no controllers.
  while (char* line = groups.next()) {
    take(line, ":");
    char* const controllers = take(line, ":");
    const bool isVersion2 = *controllers == 0;
    if (isVersion2 || listsCpu(controllers)) least = std::min(least, limitOf(root, take(line, "\n"), isVersion2));
  }
  return static_cast<int32_t>(least);
}

}  // namespace ingot::runtime_v1

#endif
