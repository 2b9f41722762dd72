#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <utility>

#include "failure.hpp"
#include "schedule_format.hpp"

namespace ingot::runtime_v1 {
namespace {

constexpr int64_t kPageBytes = 4096;
constexpr int64_t kHugePageBytes = 2 << 20;

}  // namespace

void Block::grow(int64_t bytes, bool keepContents) {
  if (bytes > kMaxBytes) fail(INGOT_OUT_OF_RESOURCES, "this call needs more memory than any machine has");
  // Growing by half keeps a size that creeps up, as a decoder's does, from allocating at every call.
  const int64_t wanted = std::max({bytes, capacity_ + (capacity_ / 2), format::kAlignment});
  const bool huge = wanted >= kHugePageBytes / 2;
  const int64_t alignment = huge ? kHugePageBytes : format::kAlignment;
  const int64_t capacity = alignUp(wanted, alignment);
  if (!keepContents) *this = Block();

  void* data = nullptr;
  if (posix_memalign(&data, alignment, capacity) != 0) {
    fail(INGOT_OUT_OF_RESOURCES, "out of memory: cannot allocate %" PRId64 " bytes", capacity);
  }
  if (huge) madvise(data, capacity, MADV_HUGEPAGE);
  if (data_) std::memcpy(data, data_.get(), capacity_);
  data_.reset(static_cast<std::byte*>(data));
  capacity_ = capacity;
}

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) fail(INGOT_BAD_PACKAGE, "%s: %s", path_.c_str(), std::strerror(errno));
  struct stat status = {};
  if (fstat(file, &status) == 0) size_ = status.st_size;
  if (size_ > 0) data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
  const int error = errno;
  close(file);
  if (size_ == 0) fail(INGOT_BAD_PACKAGE, "%s is empty", path_.c_str());
  if (data_ == MAP_FAILED) {
    fail(error == ENOMEM ? INGOT_OUT_OF_RESOURCES : INGOT_BAD_PACKAGE, "%s cannot be mapped: %s", path_.c_str(),
         std::strerror(error));
  }
}

MappedFile::~MappedFile() { munmap(data_, size_); }

void MappedFile::populate() const {
  madvise(data_, size_, MADV_HUGEPAGE);
  const auto* bytes = static_cast<const volatile char*>(data_);
  for (size_t at = 0; at < size_; at += kPageBytes) static_cast<void>(bytes[at]);
}

}  // namespace ingot::runtime_v1
