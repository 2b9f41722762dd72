// Float32 factors as sums of bfloat16 parts, which a matrix unit or tensor cores can multiply.
#pragma once

#include <optional>

#include "codegen/ir/kernel.hpp"

namespace ingot::kernel::parts {

/// A factor is multiplied by this before it is split, so that no part is subnormal. What overflows instead leaves sums
/// that are not finite, as an infinity does, and those are worked out again plainly.
inline constexpr double kScale = 0x1p24;

/// How many hold a factor that this 16-bit float holds, or else any.
constexpr int64_t countFor(std::optional<DType> exactHalf) {
  return exactHalf == DType::BF16 ? 1 : exactHalf == DType::F16 ? 2 : kCount;
}

/// How many products of parts count, where one factor has all its parts and the other this many.
constexpr int64_t productsFor(int64_t count) { return count * ((2 * kCount) + 1 - count) / 2; }

}  // namespace ingot::kernel::parts
