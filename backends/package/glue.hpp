// The generated text through which an application uses a package.
#pragma once

#include <string>

#include "backends/package/manifest.hpp"

namespace ingot {

/// include/NAME.hpp
std::string typedHeader(const Manifest& manifest);
/// CMakeLists.txt
std::string cmakeProject(const Manifest& manifest);

}  // namespace ingot
