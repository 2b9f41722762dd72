#include "codegen/ir/kernel.hpp"
#include "compiler/support/error.hpp"

namespace ingot::kernel {
namespace {

class Verifier {
 public:
  Verifier(const Kernel& kernel, std::string_view stage)
      : kernel_(kernel), stage_(stage), visible_(kernel.instructions.size()) {}

  void check(const Body& body) {
    for (const Id id : body) {
      const Instruction& instruction = kernel_.instructions[id];
      if (instruction.op == Op::For) visible_[instruction.operands[0]] = true;
      for (const Id operand : instruction.operands) require(visible_[operand], id, "uses a value that is out of reach");
      require(isWellTyped(instruction), id, "has operands of the wrong types");
      for (const Body& nested : instruction.bodies) check(nested);
      if (instruction.op == Op::For) visible_[instruction.operands[0]] = false;
      visible_[id] = true;
    }
    for (const Id id : body) visible_[id] = false;
  }

 private:
  void require(bool holds, Id id, std::string_view fault) const {
    if (!holds) internalError(text("after ", stage_, ": instruction ", id, ' ', fault, " in\n", kernel_));
  }

  bool isWellTyped(const Instruction& instruction) const {
    const Type type = instruction.type;
    const auto operand = [&](size_t position) { return kernel_.instructions[instruction.operands.at(position)].type; };
    const auto maskFits = [&](size_t position) {
      return instruction.operands.size() == position || operand(position) == Type{DType::Bool, type.lanes} ||
             (instruction.op == Op::Load && operand(position) == Type{DType::Bool});
    };
    switch (instruction.op) {
      case Op::Scalar: return static_cast<size_t>(instruction.immediate) < kernel_.scalars;
      case Op::Buffer: return kernel_.buffers.at(instruction.immediate).type == type.element;
      case Op::Advance: return operand(0) == type && isSigned(operand(1).element) && operand(1).lanes == 1;
      case Op::Arithmetic:
        if (instruction.function == ScalarOp::Cast) return operand(0).lanes == type.lanes;
        if (instruction.function == ScalarOp::Select) return operand(1) == type && operand(2) == type;
        return operand(0) == operand(instruction.operands.size() - 1) &&
               (isComparison(instruction.function) ? type == Type{DType::Bool, operand(0).lanes} : type == operand(0));
      case Op::Reinterpret:
        return byteSize(operand(0).element) * operand(0).lanes == byteSize(type.element) * type.lanes;
      case Op::Load: return operand(0).element == type.element && maskFits(1);
      case Op::Store: return operand(0).element == type.element && operand(1) == type && maskFits(2);
      case Op::Gather: return operand(0).element == type.element && operand(1).lanes == type.lanes && maskFits(2);
      case Op::Scatter: return operand(0).element == type.element && operand(2) == type && maskFits(3);
      case Op::Set:
      case Op::For: return operand(0) == operand(1);
      case Op::If: return operand(0) == Type{DType::Bool};
      default: return true;
    }
  }

  const Kernel& kernel_;
  std::string_view stage_;
  std::vector<bool> visible_;
};

}  // namespace

void verify(const Kernels& kernels, std::string_view stage) {
  for (const Kernel& kernel : kernels) {
    Verifier(kernel, stage).check(kernel.body);
    verify(kernel.callees, stage);
  }
}

}  // namespace ingot::kernel
