#pragma once

#include <filesystem>

#include "backends/package/manifest.hpp"

namespace ingot {

/// Refuses a place that holds anything but a package or an empty folder. Worth calling before a long compile.
void checkPackageDestination(const std::filesystem::path& folder);

/// Writes beside `folder` and swaps at the end, so that it holds the old package or the new, never a part of one.
/// Whatever else was kept at the top of the old package's folder stays.
Manifest writePackage(const CompiledModel& model, const std::filesystem::path& folder,
                      const PackageOptions& options = {});

}  // namespace ingot
