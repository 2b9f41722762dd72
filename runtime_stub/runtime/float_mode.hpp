#pragma once

#include <cfenv>
#include <cstdint>

#include "platform/compiler.hpp"

namespace ingot::runtime_v1 {

/// For a scope, this thread rounds to nearest, keeps subnormal numbers and traps nothing, whatever the application
/// has set.
class DefaultFloatMode {
 public:
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

#if defined(INGOT_X86_64) || defined(INGOT_AARCH64)
  // Reading the register is cheap, and writing it is not.
  DefaultFloatMode() : saved_(platform::floatControl()) {
    if (differs()) platform::setFloatControl(kDefault);
  }
  ~DefaultFloatMode() {
    if (differs()) platform::setFloatControl(saved_);
  }

 private:
#ifdef INGOT_X86_64
  static constexpr uint64_t kDefault = 0x1f80;
  static constexpr uint64_t kStatusBits = 0x3f;
#else
  static constexpr uint64_t kDefault = 0;
  static constexpr uint64_t kStatusBits = 0;
#endif
  bool differs() const { return (saved_ & ~kStatusBits) != kDefault; }

  uint64_t saved_;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

}  // namespace ingot::runtime_v1
