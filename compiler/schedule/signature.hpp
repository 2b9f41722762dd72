// How a kernel is called, as text: what `inspect --extract` shows of a launch, and what a plan says of its own kernel.
#pragma once

#include "compiler/schedule/schedule.hpp"
#include "compiler/sym/formula.hpp"

namespace ingot {

/// A buffer, as in `in0: float32[batch, 8, 8, 32] axes [0, 2, 3, 1]`. It is dense and row-major in that shape.
struct Declaration {
  std::string name;
  DType dtype = DType::F32;
  std::vector<std::string> shape;
  /// See Operand::layout.
  std::string layout;

  static Declaration of(const Operand& operand);
  /// The same, but for a packed constant, which this gives as the model has it.
  static Declaration plainOf(const Operand& operand);
  static Declaration parse(std::string_view written);
  /// The one that its name starts with.
  Operand::Role role() const;
  /// Its shape, with the names' values.
  Shape shapeWith(const FormulaNames& names) const;
  /// Gives each size that is a new name the value that it has in `actual`. Says whether the types and ranks agree.
  bool bind(DType actualType, const Shape& actual, FormulaNames& names) const;
};

std::ostream& operator<<(std::ostream& out, const Declaration& declaration);

/// The fields of step::Launch, with formulas for expressions.
struct Signature {
  struct TensorMap {
    size_t buffer = 0;
    int64_t elementBytes = 2;
    std::vector<std::string> sizes;
    std::vector<std::string> strides;
    std::vector<int64_t> box;
  };

  std::vector<Declaration> buffers;
  std::vector<std::string> scalars;
  std::string tasks = "1";
  std::string grain = "1";
  int64_t threads = 1;
  std::string localBytes = "0";
  std::vector<std::string> faults;
  std::vector<TensorMap> tensorMaps;

  static Signature of(const step::Launch& launch);
  /// A launch without buffers.
  step::Launch launchWith(const FormulaNames& names) const;
  std::vector<std::string> formulas() const;
};

/// Names them in0, in1..., const0..., out0..., each role in the order in which the model computes them.
void nameOperands(std::vector<Operand>& operands);

}  // namespace ingot
