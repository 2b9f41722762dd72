// Files as an ELF object, so that a program holds them however it is built: no assembler and no paths are involved.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingot {

struct EmbeddedFile {
  /// The object defines `const unsigned char SYMBOL[]` and `const size_t SYMBOL_bytes`.
  std::string symbol;
  std::filesystem::path file;
};

/// `architecture` is the first part of a target triple.
void writeDataObject(const std::vector<EmbeddedFile>& files, std::string_view architecture,
                     const std::filesystem::path& object);

}  // namespace ingot
