// Files as an object file, so that a program holds them however it is built: no assembler and no paths are involved.
#pragma once

#include <string>
#include <vector>

#include "backends/package/contents.hpp"

namespace ingot {

struct EmbeddedFile {
  /// The object defines `const unsigned char SYMBOL[]` and `const size_t SYMBOL_bytes`.
  std::string symbol;
  Contents contents;
};

Contents dataObject(const std::vector<EmbeddedFile>& files, const std::string& triple);

}  // namespace ingot
