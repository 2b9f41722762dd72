// Compiling for a program that is starting: Python's InferenceSession, and the execution provider.
#pragma once

#include "tools/cache/package_cache.hpp"
#include "tools/cli/commands.hpp"

namespace ingot::cli {

class CachedCompiler {
 public:
  /// The flags are those of `ingot compile`, and --cache-size.
  explicit CachedCompiler(std::vector<std::string> flags);

  CachedCompiler with(const std::vector<std::string>& moreFlags) const;

  /// Its `note` and `progress` may be set.
  CompileOptions& options() { return arguments_.model.options; }
  /// What a compile would be given.
  CompileOptions fullOptions() const;

  std::optional<Bundle> find(const ModelSource& model) const;
  Bundle compile(const ModelSource& model) const;

 private:
  PackageCache cache() const;

  std::vector<std::string> flags_;
  CompileArguments arguments_;
};

}  // namespace ingot::cli
