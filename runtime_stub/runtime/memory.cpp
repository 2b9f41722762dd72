#include "memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "failure.hpp"
#include "schedule_format.hpp"

namespace ingot::runtime_v1 {
namespace {

static_assert(format::kAlignment == INGOT_ALIGNMENT);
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

}  // namespace ingot::runtime_v1
