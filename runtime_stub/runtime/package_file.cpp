#include "package_file.hpp"

#include "failure.hpp"
#include "memory.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {

PackageFile::PackageFile(const ingot_model_options& options, const char* name, const void* given, size_t givenBytes)
    : data_(given), size_(givenBytes) {
  path_.assign(name);
  for (size_t k = 0; k < options.file_count && data_ == nullptr; ++k) {
    const ingot_file* const files = options.files;
    if (files == nullptr || files[k].path == nullptr) fail(INGOT_INVALID_ARGUMENT, "file %zu has no path", k);
    if (path_ != files[k].path) continue;
    data_ = files[k].contents;
    size_ = files[k].bytes;
  }
  if (data_ != nullptr) {
    if (Address::of(data_).isAligned(INGOT_ALIGNMENT)) return;
    fail(INGOT_INVALID_ARGUMENT, "the contents of %s must start at a multiple of %d bytes", name, INGOT_ALIGNMENT);
  }
  const char* const folder = options.folder;
  if (folder == nullptr || *folder == 0) fail(INGOT_INVALID_ARGUMENT, "no folder is given in which to find %s", name);
  path_.assign(folder).append("/").append(name);
  const std::string_view mapped = platform::mapFile(path());
  if (mapped.empty()) fail(INGOT_BAD_PACKAGE, "%s is empty", path());
  data_ = mapped.data();
  size_ = mapped.size();
  isMapped_ = true;
}

PackageFile::~PackageFile() {
  if (isMapped_) platform::unmapFile(contents());
}

void PackageFile::requireChecksum(uint64_t checksum) const {
  if (format::checksum(data_, size_) != checksum)
    fail(INGOT_BAD_PACKAGE, "%s is cut off, damaged or from another compile", path());
}

}  // namespace ingot::runtime_v1
