#pragma once

#include <functional>
#include <map>

#include "codegen/ir/kernel.hpp"
#include "codegen/ir/target.hpp"

namespace ingot::kernel {

class Writer;

/// A value of the kernel being written. Where a scalar meets a vector, it is repeated across the lanes.
struct Val {
  Writer* writer = nullptr;
  Id id = 0;

  Type type() const;
  bool isVector() const { return type().lanes > 1; }
  /// A constant of the same element type.
  Val like(double value) const;
};

using Vals = std::vector<Val>;
using Emit = std::function<void()>;

/// Appends instructions to a kernel. It reuses an equal one that is in reach, and lifts one that has no effects out of
/// the loops that it does not depend on, so a generator may ask for the same thing again and again, wherever it likes.
class Writer {
 public:
  explicit Writer(const Target& target) : target_(target), scopes_(1) {}
  /// Drops what nothing uses.
  Kernel finish();

  const Target& target() const { return target_; }

  const Instruction& operator[](Val value) const { return kernel_.instructions[value.id]; }
  /// How many bodies enclose the value's definition.
  size_t depthOf(Val value) const { return depths_[value.id]; }
  size_t depth() const { return scopes_.size() - 1; }

  /// An instruction that depends on its operands alone.
  Val pure(Op op, Type type, const Vals& operands, int64_t immediate = 0);
  /// A read of memory that the launch does not write. It is shared, but never moved.
  Val read(Op op, Type type, const Vals& operands, int64_t flags);
  /// Anything else, which stays where it is written.
  Val effect(Op op, Type type, const Vals& operands, int64_t immediate = 0, std::vector<int> pattern = {});

  Val constant(Scalar value) { return pure(Op::Constant, {value.type}, {}, static_cast<int64_t>(value.bits)); }
  Val integer(int64_t value) { return constant(Scalar::ofInteger(DType::I64, value)); }
  Val arithmetic(ScalarOp function, Vals operands, DType result, int64_t immediate = 0);
  Val shuffle(Val a, Val b, std::vector<int> pattern);

  Val variable(Val initial);
  Val get(Val variable) { return effect(Op::Get, variable.type(), {variable}); }
  void set(Val variable, Val value);

  void repeat(Val count, const std::function<void(Val)>& body, int unroll = 1);
  void branch(Val condition, const Emit& then, const Emit& otherwise = {});
  /// Writes pieces that do not affect each other. Unless one loops or branches, their instructions then alternate.
  void interleave(size_t pieces, const std::function<void(size_t)>& piece);

 private:
  struct Scope {
    Body body;
    std::map<Instruction, Id> shared;
    /// Nothing leaves a branch: the other outcome would pay for it.
    bool isBranch = false;
  };

  Val define(Instruction instruction, size_t depth);
  Val append(Instruction instruction, size_t depth);
  Val share(const Instruction& instruction, size_t depth);
  Val lift(const Instruction& instruction);
  Body nested(bool isBranch, const Emit& emit);

  Target target_;
  Kernel kernel_;
  std::vector<size_t> depths_;
  std::vector<Scope> scopes_;
};

Val operator+(Val a, Val b);
Val operator-(Val a, Val b);
Val operator*(Val a, Val b);
Val operator/(Val a, Val b);
Val operator&(Val a, Val b);
Val operator|(Val a, Val b);
Val operator<<(Val a, int bits);
Val operator>>(Val a, int bits);
Val operator<(Val a, Val b);
Val operator<=(Val a, Val b);
Val operator!(Val a);
inline Val operator+(Val a, double b) { return a + a.like(b); }
inline Val operator-(Val a, double b) { return a - a.like(b); }
inline Val operator*(Val a, double b) { return a * a.like(b); }
inline Val operator<(Val a, double b) { return a < a.like(b); }
Val equal(Val a, Val b);
inline Val equal(Val a, double b) { return equal(a, a.like(b)); }
Val select(Val condition, Val ifTrue, Val ifFalse);
Val unary(ScalarOp function, Val a);
Val binary(ScalarOp function, Val a, Val b);
Val convert(Val a, DType type);
Val reinterpret(Val a, DType type);
Val splat(Val a, int lanes);
Val any(Val condition);
Val laneOf(Val vector, int lane);
/// Whether it is float32, on a target that has this capability.
inline bool isSingleWith(bool Target::* capability, Val a) {
  return a.type().element == DType::F32 && a.writer->target().*capability;
}

}  // namespace ingot::kernel
