#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "schedule_format.hpp"

namespace ingot::runtime_v1 {

inline constexpr bool kHasWidePointers = sizeof(void*) == 8;
/// More than a program can allocate at once, and little enough that sums of sizes cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << (kHasWidePointers ? 48 : 31);

constexpr int64_t alignUp(int64_t bytes, int64_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

/// A buffer of a branch that is not taken may have a negative size. A block refuses one past the limit.
constexpr int64_t bytesInArena(int64_t bytes) {
  return alignUp(std::clamp<int64_t>(bytes, 0, kMaxBytes + 1), format::kAlignment);
}

/// A place in the memory of the host or of a device. Only OpenCL has objects; elsewhere the offset is the address.
struct Address {
  void* object = nullptr;
  /// In bytes. For an image it is the base-2 logarithm of the width, which kernels take in the same place.
  int64_t offset = 0;

  static Address of(const void* pointer) {
    return {nullptr, static_cast<int64_t>(reinterpret_cast<uintptr_t>(pointer))};
  }
  /// As an application knows it: a pointer, or an object.
  void* handle() const {
    return object != nullptr ? object
                             : reinterpret_cast<void*>(static_cast<uintptr_t>(offset));  // NOLINT(*-int-to-ptr)
  }
  bool isAligned(int64_t alignment) const { return offset % alignment == 0; }
  Address operator+(int64_t bytes) const { return {object, offset + bytes}; }
};

inline bool overlap(Address a, int64_t aBytes, Address b, int64_t bBytes) {
  const auto distance = static_cast<int64_t>(static_cast<uint64_t>(b.offset) - static_cast<uint64_t>(a.offset));
  return a.object == b.object && aBytes > 0 && bBytes > 0 && distance < aBytes && distance > -bBytes;
}

/// The host's memory, or a device's.
class Memory {
 public:
  virtual ~Memory() = default;

  /// `bytes` is a positive multiple of format::kAlignment. `contents`, if not null, has that many to start it with.
  virtual Address allocate(int64_t bytes, format::Storage storage, const void* contents) const = 0;
  virtual void release(Address address) const noexcept = 0;
};

const Memory& hostMemory();

/// Owns one allocation.
class Block {
 public:
  Block() = default;
  /// Even an empty block that is made so has an address.
  Block(const Memory& memory, int64_t bytes, format::Storage storage = {}, const void* contents = nullptr);
  Block(Block&& other) noexcept { swap(other); }
  Block& operator=(Block&& other) noexcept;
  ~Block();

  Address address() const { return address_; }
  int64_t capacity() const { return capacity_; }
  bool holds(int64_t bytes) const { return memory_ != nullptr && bytes <= capacity_; }
  /// Gives up its contents to make room for `bytes`, and more if it can.
  void grow(const Memory& memory, int64_t bytes, format::Storage storage = {});

 private:
  void swap(Block& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(address_, other.address_);
    std::swap(capacity_, other.capacity_);
  }

  const Memory* memory_ = nullptr;
  Address address_;
  int64_t capacity_ = 0;
};

/// Fills a large block of the host's with zeros that take memory only where they are written to. Says whether it did.
bool clearLazily(const Block& block);

}  // namespace ingot::runtime_v1
