#pragma once

#include <filesystem>

#include "backends/package/manifest.hpp"

namespace ingot {

/// Refuses a package with a damaged file, or with files from different compiles. Unlike loading, it reads every
/// weight, and works for a package that this machine cannot run.
void verifyPackage(const std::filesystem::path& folder, const Manifest& manifest);

}  // namespace ingot
