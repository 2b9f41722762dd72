#pragma once

#include <functional>
#include <sstream>

#include "backends/c/nesting.hpp"

namespace ingot {

/// Prints the body of a kernel in a dialect of C that has vector types, as statements that each name one value.
///
/// A boolean is an int that is 0 or 1, in every lane, and a byte in memory. 16-bit floats are unsigned integers.
class CPrinter {
 public:
  explicit CPrinter(const kernel::Kernel& kernel)
      : kernel_(kernel), nested_(nestedValues(kernel)), names_(kernel.instructions.size()), unsigned_(names_) {}
  virtual ~CPrinter() = default;

 protected:
  using Text = std::string;
  using Texts = std::vector<Text>;
  /// What to write for the lane with this number.
  using ForLane = std::function<Text(const Text& lane)>;

  virtual Text typeName(kernel::Type type) const = 0;
  virtual Text addressType(const kernel::Instruction& address) const = 0;
  virtual Text laneOf(const Text& vector, const Text& lane) const = 0;
  virtual Text vectorOf(kernel::Type type, const Texts& lanes) const = 0;
  /// From a float to an integer it saturates.
  virtual Text converted(const Text& value, DType from, kernel::Type to) const = 0;
  virtual Text reinterpreted(const Text& value, kernel::Type to) const = 0;
  /// The condition's lanes are as wide as the values', and all ones or all zeros.
  virtual Text blended(const Text& condition, const Text& ifTrue, const Text& ifFalse) const = 0;
  /// fma, min, max, abs, fabs, floor, ceil, rint or sqrt.
  virtual Text called(const Text& function, kernel::Type type, const Texts& arguments) const = 0;
  virtual Text quotient(kernel::Type /*type*/, const Text& a, const Text& b) const { return a + " / " + b; }
  /// And or Or of booleans.
  virtual Text logic(const kernel::Instruction& instruction) const;
  virtual Text unrollPragma() const { return "#pragma unroll"; }
  /// A vector, and statements, that treat every lane alike. Unless a dialect has loops for them, each is written out.
  virtual Text everyLane(kernel::Type type, const ForLane& value) const;
  virtual void forEveryLane(int lanes, const ForLane& statement);
  /// An element, or the neighbours that an unmasked Load or Store moves.
  virtual Text element(kernel::Id address, const Text& offset) const;
  virtual Text loadedRun(const kernel::Instruction& load) const = 0;
  virtual void storeRun(const kernel::Instruction& store, const Text& value) = 0;
  /// The value of Task, Scalar, Buffer, Scratch and the like, or the statement of an instruction with effects.
  virtual Text forTarget(const kernel::Instruction& instruction) = 0;

  void printBody(const kernel::Body& body, int indent = 1);
  void line(const Text& statement);
  const Text& nameOf(kernel::Id id) const { return names_[id]; }
  const Text& operand(const kernel::Instruction& instruction, size_t position) const {
    return names_[instruction.operands[position]];
  }
  kernel::Type operandType(const kernel::Instruction& instruction, size_t position) const;
  static kernel::Type inMemory(kernel::Type type);
  /// In brackets, unless it is a name or a call, or has them already.
  static Text asOneTerm(const Text& value);
  Text take() { return out_.str(); }

  const kernel::Kernel& kernel_;

 private:
  void print(kernel::Id id);
  Text valueOf(const kernel::Instruction& instruction);
  Text constant(kernel::Type type, uint64_t bits) const;
  Text arithmetic(const kernel::Instruction& instruction) const;
  Text integerArithmetic(const kernel::Instruction& instruction) const;
  Text unsignedArithmetic(const kernel::Instruction& instruction) const;
  Text term(const kernel::Instruction& instruction, size_t position) const;
  Text comparison(const Text& test, kernel::Type operands) const;
  Text loaded(const kernel::Instruction& instruction) const;
  void printStore(const kernel::Instruction& instruction);
  void printBlock(const Text& head, const kernel::Body& body);
  Text lane(const kernel::Instruction& instruction, size_t position, const Text& number) const;
  Text byLanes(kernel::Type type, const std::function<Text(int)>& laneValue) const;

  std::ostringstream out_;
  int depth_ = 0;
  std::vector<bool> nested_;
  /// A value's name, or its whole text if it is nested.
  Texts names_;
  /// For nested arithmetic that wraps around: its text before the result is made signed again.
  Texts unsigned_;
};

}  // namespace ingot
