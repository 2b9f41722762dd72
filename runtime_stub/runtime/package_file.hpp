#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::runtime_v1 {

/// The contents of one file of a package.
class PackageFile {
 public:
  /// Maps the file `name` of the package's folder, unless its contents are `given`, or among the options' files.
  PackageFile(const ingot_model_options& options, const char* name, const void* given = nullptr, size_t givenBytes = 0);
  PackageFile(const PackageFile&) = delete;
  PackageFile& operator=(const PackageFile&) = delete;
  ~PackageFile();

  /// For messages.
  const char* path() const { return path_.c_str(); }
  const std::byte* data() const { return static_cast<const std::byte*>(data_); }
  size_t size() const { return size_; }
  std::string_view contents() const { return {static_cast<const char*>(data_), size_}; }
  bool isOnDisk() const { return isMapped_; }
  void requireChecksum(uint64_t checksum) const;

 private:
  std::string path_;
  const void* data_;
  size_t size_;
  bool isMapped_ = false;
};

}  // namespace ingot::runtime_v1
