#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace ingot::frontend {

/// A read-only file in memory, which stays there for as long as a copy of `data` does.
struct MappedFile {
  explicit MappedFile(const std::filesystem::path& path);

  std::string_view text() const { return {reinterpret_cast<const char*>(data.get()), size}; }

  std::shared_ptr<const std::byte> data;
  size_t size = 0;
};

/// Refuses what a failed download leaves in place of a file: nothing, a Git LFS pointer or a web page.
void refusePlaceholder(const MappedFile& file);

}  // namespace ingot::frontend
