// How a kernel is called, as text: what `inspect --extract` shows of a launch, and what a plan says of its own kernel.
#pragma once

#include "compiler/schedule/declaration.hpp"

namespace ingot {

/// The fields of step::Launch, with formulas for expressions.
struct Signature {
  struct TensorMap {
    size_t buffer = 0;
    int64_t elementBytes = 2;
    std::vector<std::string> sizes;
    std::vector<std::string> strides;
    std::vector<int64_t> box;
    std::vector<std::array<int64_t, 3>> windows;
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
  void forEachFormula(const std::function<void(std::string&)>& visit);
  /// Those that its formulas mention.
  std::vector<std::string> names() const;
};

/// Names them in0, in1..., const0..., out0..., each role in the order in which the model computes them.
void nameOperands(std::vector<Operand>& operands);

}  // namespace ingot
