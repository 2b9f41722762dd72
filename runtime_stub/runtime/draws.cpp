#include "draws.hpp"

#include <chrono>

#include "machine.hpp"
#include "platform.hpp"

namespace ingot::runtime_v1 {
namespace {

uint64_t seedFromSystem(const void* session) {
  if (const uint64_t bits = platform::randomBits(); bits != 0) return bits;
  // Early in a boot, or in a sandbox.
  return splitMix(std::chrono::steady_clock::now().time_since_epoch().count(), reinterpret_cast<uintptr_t>(session));
}

}  // namespace

void Draws::seed(uint64_t seed) {
  start_ = splitMix(seed, 0);
  calls_ = 0;
  isSeeded_ = true;
}

uint64_t Draws::key() {
  if (!isSeeded_ && generation_ != processGeneration()) {
    generation_ = processGeneration();
    start_ = seedFromSystem(this);
  }
  return splitMix(start_, calls_);
}

}  // namespace ingot::runtime_v1
