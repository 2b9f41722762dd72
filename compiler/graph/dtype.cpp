#include "compiler/graph/dtype.hpp"

#include <algorithm>
#include <array>
#include <ostream>

namespace ingot {
namespace {

enum class Family : uint8_t { Float, Signed, Unsigned };

struct Description {
  DType type;
  const char* name;
  size_t bytes;
  Family family;
};

constexpr auto kTypes = std::to_array<Description>({
    {DType::F32, "float32", 4, Family::Float},
    {DType::I64, "int64", 8, Family::Signed},
    {DType::Bool, "bool", 1, Family::Unsigned},
    {DType::I32, "int32", 4, Family::Signed},
    {DType::F16, "float16", 2, Family::Float},
    {DType::BF16, "bfloat16", 2, Family::Float},
    {DType::F64, "float64", 8, Family::Float},
    {DType::I8, "int8", 1, Family::Signed},
    {DType::I16, "int16", 2, Family::Signed},
    {DType::U8, "uint8", 1, Family::Unsigned},
    {DType::U16, "uint16", 2, Family::Unsigned},
    {DType::U32, "uint32", 4, Family::Unsigned},
    {DType::U64, "uint64", 8, Family::Unsigned},
});

const Description& describe(DType type) { return *std::ranges::find(kTypes, type, &Description::type); }

}  // namespace

std::optional<DType> dtypeFromNumber(int64_t number) {
  for (const Description& description : kTypes) {
    if (static_cast<int64_t>(description.type) == number) return description.type;
  }
  return std::nullopt;
}

size_t byteSize(DType type) { return describe(type).bytes; }
bool isFloat(DType type) { return describe(type).family == Family::Float; }
bool isSigned(DType type) { return describe(type).family == Family::Signed; }

Interval rangeOf(DType type) {
  if (type == DType::Bool) return {0, 1};
  if (byteSize(type) == sizeof(int64_t)) return {isSigned(type) ? Interval::kLowest : 0, Interval::kHighest};
  const int64_t count = int64_t{1} << (8 * byteSize(type));
  return isSigned(type) ? Interval{-count / 2, (count / 2) - 1} : Interval{0, count - 1};
}

std::ostream& operator<<(std::ostream& out, DType type) { return out << describe(type).name; }

}  // namespace ingot
