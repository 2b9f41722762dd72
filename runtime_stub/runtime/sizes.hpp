#pragma once

#include <cstdint>
#include <vector>

#include "schedule_file.hpp"

namespace ingot::runtime_v1 {

/// The values of a schedule's slots.
class Sizes {
 public:
  explicit Sizes(Span<format::Instruction> program);

  /// Gives a symbol a value, and says whether that is a change.
  bool set(format::Slot symbol, int64_t value) {
    if (values_[symbol] == value) return false;
    values_[symbol] = value;
    stale_ = true;
    return true;
  }
  /// Brings the other slots up to date, if any symbol changed.
  void update() {
    if (stale_) evaluate();
  }
  int64_t operator[](format::Slot slot) const { return values_[slot]; }

 private:
  void evaluate();

  Span<format::Instruction> program_;
  std::vector<int64_t> values_;
  bool stale_ = false;
};

}  // namespace ingot::runtime_v1
