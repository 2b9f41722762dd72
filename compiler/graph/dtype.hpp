#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>

#include "compiler/sym/interval.hpp"

namespace ingot {

/// Element types, numbered as in ONNX and in the runtime's C API.
enum class DType : uint8_t {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
};

std::optional<DType> dtypeFromNumber(int64_t number);
size_t byteSize(DType type);
bool isFloat(DType type);
bool isSigned(DType type);
inline bool isInteger(DType type) { return !isFloat(type) && type != DType::Bool; }
/// Types that only hold values: arithmetic on them is done in float32.
inline bool isStorageOnly(DType type) { return type == DType::F16 || type == DType::BF16; }
/// The values of an integer or boolean type that an int64 can hold.
Interval rangeOf(DType type);
/// Prints NumPy's name for the type.
std::ostream& operator<<(std::ostream& out, DType type);

}  // namespace ingot
