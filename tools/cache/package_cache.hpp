#pragma once

#include <optional>

#include "tools/cache/bundle.hpp"

namespace ingot {

/// Ingot's folder in the user's cache, if the user has a home.
std::optional<std::filesystem::path> userCacheFolder();

/// A folder of bundles, each named by its key. Any number of processes may use it at once. It never fails a compile:
/// what cannot be read is compiled again, and what cannot be written stays in memory.
class PackageCache {
 public:
  struct Recipe {
    /// It is asked again after a compile, since the model may have changed meanwhile.
    std::function<std::string()> key;
    std::function<Package()> compile;
    /// Called often while another process compiles the same. It may throw.
    std::function<void()> whileWaiting;
  };

  /// Entries beyond `mostBytes` are removed, the longest unused first.
  explicit PackageCache(uint64_t mostBytes);

  std::optional<Bundle> find(const std::string& key) const;
  Bundle findOrCompile(const Recipe& recipe) const;

 private:
  std::filesystem::path fileOf(const std::string& key) const;
  std::optional<Bundle> store(const std::string& key, const Contents& contents, const Recipe& recipe) const;
  void trimTo(uint64_t bytes) const;

  uint64_t mostBytes_;
  /// Empty if there is no place that only this user can write to.
  std::filesystem::path folder_;
};

}  // namespace ingot
