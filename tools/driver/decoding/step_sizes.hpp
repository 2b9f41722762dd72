#pragma once

#include "compiler/sym/indexing.hpp"

namespace ingot::decoding {

/// The symbols of a generator's steps. runtime/generation/format.hpp says which input gives each.
struct StepSizes {
  /// Exporters keep sums of lengths in int32, and those fold only if they cannot overflow.
  static constexpr int64_t kLongest = 1 << 28;

  static Expr any(const char* name, int64_t least = 0) { return Expr::symbol(name, {least, kLongest}); }
  static Expr flag(const char* name) { return Expr::symbol(name, {0, 1}); }

  Expr rows = Expr::symbol("rows", {1, 1 << 16});
  Expr sequence;
  Expr past = any("past");
  Expr frames = any("frames");
  Expr slot = Expr::symbol("slot", {0, (1 << 16) - 1});
  Expr side = flag("side");
  Expr seenWords = any("seen words");
  Expr draws = flag("draws");
  Expr cutsByCount = flag("cuts by count");
  Expr cutsByMass = flag("cuts by mass");
  Expr tokenCapacity;
  Expr frameCapacity;
};

}  // namespace ingot::decoding
