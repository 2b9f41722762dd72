// Names from a model may be any text. These are the C++ identifiers that stand for them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// The nearest name that can serve as a package's: in C++, in CMake and in file names.
std::string packageNameFor(std::string_view name);

/// A distinct lower-case identifier for each name. One that would be empty or start with a digit gets the prefix.
std::vector<std::string> fieldNamesFor(const std::vector<std::string>& names, std::string_view prefix);

}  // namespace ingot
