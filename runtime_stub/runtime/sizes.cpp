#include "sizes.hpp"

#include <algorithm>

#include "platform/compiler.hpp"

namespace ingot::runtime_v1 {
namespace {

int64_t add(int64_t a, int64_t b) {
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  if (((a ^ sum) & (b ^ sum)) < 0) return a < 0 ? INT64_MIN : INT64_MAX;
  return sum;
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (platform::multiplyOverflows(a, b, product)) return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  return product;
}

}  // namespace

Sizes::Sizes(Span<format::Instruction> program) : program_(program), values_(program.count) { evaluate(); }

void Sizes::evaluate() {
  using format::Op;
  int64_t* result = values_.data();
  for (const format::Instruction& instruction : program_) {
    const int64_t a = values_[instruction.a];
    const int64_t b = values_[instruction.b];
    switch (instruction.op) {
      case Op::Constant: *result = instruction.constant; break;
      case Op::Symbol: break;
      case Op::Add: *result = add(a, b); break;
      case Op::Multiply: *result = multiply(a, b); break;
      case Op::FloorDiv: *result = b > 0 ? (a / b) - (a % b < 0 ? 1 : 0) : a; break;
      case Op::Mod: *result = b > 0 ? (a % b) + (a % b < 0 ? b : 0) : 0; break;
      case Op::Min: *result = std::min(a, b); break;
      case Op::Max: *result = std::max(a, b); break;
      case Op::LessEqual: *result = a <= b ? 1 : 0; break;
      case Op::Equal: *result = a == b ? 1 : 0; break;
      case Op::Select: *result = a != 0 ? b : values_[instruction.c]; break;
    }
    ++result;
  }
  stale_ = false;
}

}  // namespace ingot::runtime_v1
