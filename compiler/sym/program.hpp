#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/sym/expr.hpp"

namespace ingot {

/// Expressions flattened to straight-line code over numbered slots, to be evaluated many times or stored in a schedule.
class ExprProgram {
 public:
  enum class Op : uint8_t { Constant, Variable, Add, Multiply, FloorDiv, Mod, Min, Max, LessEqual, Equal, Select };
  using Slot = uint32_t;

  struct Instruction {
    Op op = Op::Constant;
    Slot a = 0;
    Slot b = 0;
    Slot c = 0;
    int64_t constant = 0;
  };

  /// The slot that holds `a`. Instruction k writes slot k, and reads only earlier slots.
  Slot slotOf(Expr a);
  const std::vector<Instruction>& instructions() const { return instructions_; }

  /// Gives a variable its value; `run` then brings the other slots up to date.
  void set(Slot variable, int64_t value) { values_[variable] = value; }
  void run();
  int64_t operator[](Slot slot) const { return values_[slot]; }

 private:
  Slot append(Instruction instruction);
  Slot compileSum(Expr a);
  Slot compileAtom(const Atom& atom);

  std::vector<Instruction> instructions_;
  std::vector<int64_t> values_;
  std::unordered_map<Expr, Slot> slots_;
};

}  // namespace ingot
