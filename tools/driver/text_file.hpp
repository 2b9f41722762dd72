#pragma once

#include <filesystem>
#include <string>

namespace ingot {

/// What a person's editor saved, as UTF-8 with plain line feeds. UTF-16 is known by its byte order mark.
std::string readTextFile(const std::filesystem::path& file);

}  // namespace ingot
