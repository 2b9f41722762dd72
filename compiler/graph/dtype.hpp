#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string_view>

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
  F8E4M3FN = 17,
  F8E4M3FNUZ = 18,
  F8E5M2 = 19,
  F8E5M2FNUZ = 20,
  U4 = 21,
  I4 = 22,
  F4E2M1 = 23,
  F8E8M0 = 24,
  U2 = 25,
  I2 = 26,
};

std::optional<DType> dtypeFromNumber(int64_t number);
/// By the name that it prints as.
std::optional<DType> dtypeNamed(std::string_view name);
/// An element of fewer than 8 bits lies in the low bits of a byte of its own.
size_t byteSize(DType type);
size_t bitWidth(DType type);
bool isFloat(DType type);
bool isSigned(DType type);
inline bool isInteger(DType type) { return !isFloat(type) && type != DType::Bool; }
/// Floats of at most 8 bits and integers of fewer. The graph only moves them and reinterprets them as bytes.
inline bool isNarrow(DType type) { return type > DType::BF16; }
/// Types that only hold values: arithmetic on them is done in float32.
inline bool isStorageOnly(DType type) { return type == DType::F16 || type == DType::BF16 || isNarrow(type); }
/// The values of an integer or boolean type that an int64 can hold.
Interval rangeOf(DType type);

/// How a narrow float is laid out. The codes are those of positive values.
struct NarrowFloat {
  DType type;
  int fractionBits;
  int bias;
  uint8_t largest;
  std::optional<uint8_t> infinity;
  std::optional<uint8_t> nan;
};

const NarrowFloat& narrowFloat(DType type);

/// Prints NumPy's name for the type.
std::ostream& operator<<(std::ostream& out, DType type);

}  // namespace ingot
