#include "memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>

#include "failure.hpp"

namespace ingot::runtime_v1 {
namespace {

static_assert(format::kAlignment == INGOT_ALIGNMENT);

constexpr int64_t kHugePageBytes = 2 << 20;

/// A large block asks for huge pages.
class HostMemory : public Memory {
 public:
  Address allocate(int64_t bytes, format::Storage /*storage*/, const void* contents) const override {
    const bool huge = bytes >= kHugePageBytes / 2;
    const int64_t alignment = huge ? kHugePageBytes : format::kAlignment;
    void* data = nullptr;
    if (posix_memalign(&data, alignment, alignUp(bytes, alignment)) != 0) {
      fail(INGOT_OUT_OF_RESOURCES, "out of memory: cannot allocate %" PRId64 " bytes", bytes);
    }
    if (huge) madvise(data, alignUp(bytes, alignment), MADV_HUGEPAGE);
    if (contents != nullptr) std::memcpy(data, contents, bytes);
    return Address::of(data);
  }

  void release(Address address) const noexcept override { std::free(address.handle()); }
};

}  // namespace

const Memory& hostMemory() {
  // Never destroyed: an application's static session may be released after it would be.
  static const auto* const memory = new HostMemory;
  return *memory;
}

void returnFreedPages() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool clearLazily(const Block& block) {
  // A smaller one gains more from its huge pages.
  if (block.capacity() < 4 * kHugePageBytes) return false;
  const int64_t bytes = alignUp(block.capacity(), kHugePageBytes);
  madvise(block.address().handle(), bytes, MADV_NOHUGEPAGE);
  return madvise(block.address().handle(), bytes, MADV_DONTNEED) == 0;
}

Block::Block(const Memory& memory, int64_t bytes, format::Storage storage, const void* contents) {
  if (bytes > kMaxBytes) fail(INGOT_OUT_OF_RESOURCES, "this call needs more memory than any machine has");
  capacity_ = alignUp(std::max<int64_t>(bytes, 1), format::kAlignment);
  address_ = memory.allocate(capacity_, storage, contents);
  memory_ = &memory;
}

void Block::grow(const Memory& memory, int64_t bytes, format::Storage storage) {
  // Growing by half keeps a size that creeps up, as a decoder's does, from allocating at every call.
  const int64_t generous = std::max(bytes, capacity_ + (capacity_ / 2));
  *this = Block();
  try {
    *this = Block(memory, generous, storage);
  } catch (const Failure&) {
    if (generous == bytes) throw;
    *this = Block(memory, bytes, storage);
  }
}

}  // namespace ingot::runtime_v1
