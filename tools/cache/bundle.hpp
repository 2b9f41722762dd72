#pragma once

#include <ingot/ingot.h>

#include <filesystem>
#include <vector>

#include "backends/package/package.hpp"

namespace ingot {

/// The files that a package needs at run time, as one block of bytes. docs/packages.md has the format.
/// Copies share the bytes, which outlast the file that they may be mapped from.
class Bundle {
 public:
  static Contents contentsOf(const Package& package);

  // These check every byte, and refuse a bundle that is damaged.
  explicit Bundle(Contents contents);
  explicit Bundle(const std::filesystem::path& file);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(data_.get()), size_}; }
  /// For ingot_model_options.
  const std::vector<ingot_file>& files() const { return files_; }

 private:
  void readIndex();

  std::shared_ptr<const std::byte> data_;
  size_t size_ = 0;
  std::vector<ingot_file> files_;
};

}  // namespace ingot
