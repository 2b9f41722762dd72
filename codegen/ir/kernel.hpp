// Kernel IR: structured loops over typed values, with explicit vectors and masks. A kernel is the code of one task.
//
// Each instruction defines at most one value, which later instructions of its body, and of the bodies nested there,
// may use. What changes from turn to turn lives in variables.
#pragma once

#include <iosfwd>
#include <vector>

#include "compiler/graph/scalar.hpp"

namespace ingot::kernel {

struct Type {
  DType element = DType::I64;
  int lanes = 1;

  auto operator<=>(const Type&) const = default;
};

enum class Op : uint8_t {
  Constant,  // `immediate` holds the bits of every lane
  Ramp,      // 0, 1, 2...
  Task,
  Scalar,  // launch argument number `immediate`

  // Addresses. The type is that of the elements there.
  Buffer,   // launch argument number `immediate`
  Scratch,  // the task's private memory
  Zeros,    // `immediate` bytes of them
  Advance,  // (address, elements)
  Either,   // (condition, address, address)

  /// `function` of the operands, as the hardware has it: integer divisors are neither 0 nor -1, shifts are less than
  /// the width, Min and Max are on integers, and there are no transcendentals or 16-bit floats. A product and the sum
  /// that it feeds may round once; a difference never does, so that x - max(x) is exactly 0.
  /// math.hpp builds the graph's functions from these.
  Arithmetic,
  Reinterpret,
  Splat,
  Shuffle,  // lane k is lane `pattern[k]` of the two operands laid end to end
  Any,      // whether some lane is true

  // An optional mask comes last. Memory is not touched for a lane that is off, and such a lane loads 0.
  Load,      // (address)
  Store,     // (address, value)
  Gather,    // (address, offsets)
  Scatter,   // (address, offsets, value)
  Prefetch,  // (address), which need not be valid, into cache level `immediate`

  Variable,
  Get,      // (variable)
  Set,      // (variable, value)
  Counter,  // in no body: its For defines it
  For,      // (counter, count), unrolled `immediate` times
  If,       // (condition), with a body for each outcome
  Fault,    // makes `immediate` the launch's status; the task goes on
};

/// The `immediate` of a Load or a Gather from memory that the launch does not write.
inline constexpr int64_t kReadOnly = 1;

/// A position in Kernel::instructions.
using Id = uint32_t;
using Body = std::vector<Id>;

struct Instruction {
  Op op = Op::Constant;
  Type type;
  std::vector<Id> operands;
  int64_t immediate = 0;
  ScalarOp function = ScalarOp::Add;
  std::vector<int> pattern;
  std::vector<Body> bodies;

  auto operator<=>(const Instruction&) const = default;
};

struct Kernel {
  std::vector<Instruction> instructions;
  Body body;

  auto operator<=>(const Kernel&) const = default;
};

std::ostream& operator<<(std::ostream& out, const Kernel& kernel);

}  // namespace ingot::kernel
