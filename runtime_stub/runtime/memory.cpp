#include "memory.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "failure.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {
namespace {

static_assert(format::kAlignment == INGOT_ALIGNMENT);

constexpr int64_t kHugePageBytes = platform::kHugePageBytes;

/// A large block asks for huge pages.
class HostMemory : public Memory {
 public:
  Address allocate(int64_t bytes, format::Storage /*storage*/, const void* contents) const override {
    const bool huge = bytes >= kHugePageBytes / 2;
    const int64_t alignment = huge ? kHugePageBytes : format::kAlignment;
    void* const data = platform::allocate(alignUp(bytes, alignment), alignment);
    if (data == nullptr) fail(INGOT_OUT_OF_RESOURCES, "out of memory: cannot allocate %" PRId64 " bytes", bytes);
    if (contents != nullptr) std::memcpy(data, contents, bytes);
    return Address::of(data);
  }

  void release(Address address) const noexcept override { platform::release(address.handle()); }
};

}  // namespace

const Memory& hostMemory() {
  // Never destroyed: an application's static session may be released after it would be.
  static const auto* const memory = new HostMemory;
  return *memory;
}

bool clearLazily(const Block& block) {
  // A smaller one gains more from its huge pages.
  return block.capacity() >= 4 * kHugePageBytes &&
         platform::clearPages(block.address().handle(), alignUp(block.capacity(), kHugePageBytes));
}

Block::Block(const Memory& memory, int64_t bytes, format::Storage storage, const void* contents) {
  if (bytes > kMaxBytes) {
    fail(INGOT_OUT_OF_RESOURCES, "this call needs more memory than %s",
         kHasWidePointers ? "any machine has" : "the 2 GB that a 32-bit program can allocate at once");
  }
  capacity_ = alignUp(std::max<int64_t>(bytes, 1), format::kAlignment);
  address_ = memory.allocate(capacity_, storage, contents);
  memory_ = &memory;
}

Block& Block::operator=(Block&& other) noexcept {
  Block(std::move(other)).swap(*this);
  return *this;
}

Block::~Block() {
  if (memory_ != nullptr) memory_->release(address_);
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
