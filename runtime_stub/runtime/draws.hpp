#pragma once

#include <cstdint>

namespace ingot::runtime_v1 {

/// The output of SplitMix64 at step `counter` from `state`.
inline uint64_t splitMix(uint64_t state, uint64_t counter) {
  uint64_t z = state + ((counter + 1) * 0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// A session's sequence of keys, one for each call, from which its random operators draw.
class Draws {
 public:
  void seed(uint64_t seed);
  uint64_t key();
  void advance() { ++calls_; }

 private:
  uint64_t start_ = 0;
  uint64_t calls_ = 0;
  bool isSeeded_ = false;
  /// Of the process that took `start_` from the system. A forked child takes its own.
  uint32_t generation_ = 0;
};

}  // namespace ingot::runtime_v1
