#include "draws.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "machine.hpp"

namespace ingot::runtime_v1 {
namespace {

uint64_t seedFromSystem() {
  constexpr unsigned kWithoutBlocking = 1;
  uint64_t seed = 0;
  if (syscall(SYS_getrandom, &seed, sizeof seed, kWithoutBlocking) == sizeof seed) return seed;
  // Early in a boot, or in a sandbox.
  return splitMix(std::chrono::system_clock::now().time_since_epoch().count(), syscall(SYS_gettid));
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
    start_ = seedFromSystem();
  }
  return splitMix(start_, calls_);
}

}  // namespace ingot::runtime_v1
