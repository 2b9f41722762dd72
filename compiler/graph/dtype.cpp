#include "compiler/graph/dtype.hpp"

#include <algorithm>
#include <array>
#include <ostream>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

enum class Family : uint8_t { Float, Signed, Unsigned };

struct Description {
  DType type;
  const char* name;
  size_t bits;
  Family family;
};

constexpr auto kTypes = std::to_array<Description>({
    {DType::F32, "float32", 32, Family::Float},
    {DType::I64, "int64", 64, Family::Signed},
    {DType::Bool, "bool", 8, Family::Unsigned},
    {DType::I32, "int32", 32, Family::Signed},
    {DType::F16, "float16", 16, Family::Float},
    {DType::BF16, "bfloat16", 16, Family::Float},
    {DType::F64, "float64", 64, Family::Float},
    {DType::I8, "int8", 8, Family::Signed},
    {DType::I16, "int16", 16, Family::Signed},
    {DType::U8, "uint8", 8, Family::Unsigned},
    {DType::U16, "uint16", 16, Family::Unsigned},
    {DType::U32, "uint32", 32, Family::Unsigned},
    {DType::U64, "uint64", 64, Family::Unsigned},
    {DType::F8E4M3FN, "float8_e4m3fn", 8, Family::Float},
    {DType::F8E4M3FNUZ, "float8_e4m3fnuz", 8, Family::Float},
    {DType::F8E5M2, "float8_e5m2", 8, Family::Float},
    {DType::F8E5M2FNUZ, "float8_e5m2fnuz", 8, Family::Float},
    {DType::F8E8M0, "float8_e8m0fnu", 8, Family::Float},
    {DType::F4E2M1, "float4_e2m1fn", 4, Family::Float},
    {DType::I4, "int4", 4, Family::Signed},
    {DType::U4, "uint4", 4, Family::Unsigned},
    {DType::I2, "int2", 2, Family::Signed},
    {DType::U2, "uint2", 2, Family::Unsigned},
});

constexpr auto kNarrowFloats = std::to_array<NarrowFloat>({
    {DType::F8E4M3FN, 3, 7, 0x7e, {}, 0x7f},
    {DType::F8E4M3FNUZ, 3, 8, 0x7f, {}, 0x80},
    {DType::F8E5M2, 2, 15, 0x7b, 0x7c, 0x7e},
    {DType::F8E5M2FNUZ, 2, 16, 0x7f, {}, 0x80},
    {DType::F8E8M0, 0, 127, 0xfe, {}, 0xff},
    {DType::F4E2M1, 1, 1, 0x7, {}, {}},
});

const Description& describe(DType type) { return *std::ranges::find(kTypes, type, &Description::type); }

}  // namespace

std::optional<DType> dtypeFromNumber(int64_t number) {
  for (const Description& description : kTypes) {
    if (static_cast<int64_t>(description.type) == number) return description.type;
  }
  return std::nullopt;
}

std::optional<DType> dtypeNamed(std::string_view name) {
  for (int number = 0; number <= UINT8_MAX; ++number) {
    if (const auto type = dtypeFromNumber(number); type && text(*type) == name) return type;
  }
  return std::nullopt;
}

size_t byteSize(DType type) { return (bitWidth(type) + 7) / 8; }
size_t bitWidth(DType type) { return describe(type).bits; }
const NarrowFloat& narrowFloat(DType type) { return *std::ranges::find(kNarrowFloats, type, &NarrowFloat::type); }
bool isFloat(DType type) { return describe(type).family == Family::Float; }
bool isSigned(DType type) { return describe(type).family == Family::Signed; }

Interval rangeOf(DType type) {
  if (type == DType::Bool) return {0, 1};
  if (byteSize(type) == sizeof(int64_t)) return {isSigned(type) ? Interval::kLowest : 0, Interval::kHighest};
  const int64_t count = int64_t{1} << bitWidth(type);
  return isSigned(type) ? Interval{-count / 2, (count / 2) - 1} : Interval{0, count - 1};
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << describe(type).name; }

}  // namespace ingot
