#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace ingot::runtime_v1 {

/// More than any machine has, and little enough that sums of sizes cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 48;

constexpr int64_t alignUp(int64_t bytes, int64_t alignment) { return (bytes + alignment - 1) / alignment * alignment; }

inline bool overlap(const void* a, int64_t aBytes, const void* b, int64_t bBytes) {
  const auto distance = static_cast<int64_t>(reinterpret_cast<uintptr_t>(b) - reinterpret_cast<uintptr_t>(a));
  return aBytes > 0 && bBytes > 0 && distance < aBytes && distance > -bBytes;
}

inline bool isAligned(const void* data, uint32_t alignment) {
  return reinterpret_cast<uintptr_t>(data) % alignment == 0;
}

/// Aligned memory that only grows. A large block asks for huge pages.
class Block {
 public:
  /// Makes room for `bytes`. Afterwards even an empty block has an address.
  std::byte* reserve(int64_t bytes, bool keepContents = false) {
    if (bytes > capacity_ || !data_) grow(bytes, keepContents);
    return data();
  }
  std::byte* data() const { return data_.get(); }
  int64_t capacity() const { return capacity_; }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  void grow(int64_t bytes, bool keepContents);

  std::unique_ptr<std::byte, Free> data_;
  int64_t capacity_ = 0;
};

}  // namespace ingot::runtime_v1
