// The generated text through which an application uses a package.
#pragma once

#include <map>
#include <string>

#include "backends/package/manifest.hpp"

namespace ingot {

/// Replaces each @KEY@ of the pattern. Values are never searched for keys.
std::string fillIn(std::string_view pattern, const std::map<std::string_view, std::string>& values);
/// For the middle of a comment: with no line break, and nothing that a compiler would warn of.
std::string printable(std::string_view name);

/// include/NAME.hpp
std::string typedHeader(const Manifest& manifest);
/// CMakeLists.txt
std::string cmakeProject(const Manifest& manifest);

}  // namespace ingot
