#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/ir/kernel.hpp"

namespace ingot {

/// Translates kernel IR to LLVM IR. A target supplies what depends on how kernels are launched.
class LlvmEmitter {
 public:
  LlvmEmitter(const kernel::Kernel& kernel, llvm::Function& function);
  virtual ~LlvmEmitter() = default;

 protected:
  /// Emits Task, Scalar, Buffer, Scratch, Fault and the instructions that only this target has.
  virtual llvm::Value* emitForTarget(const kernel::Instruction& instruction) = 0;
  /// Of a Load or a Gather, in the type that memory has.
  virtual llvm::Value* emitRead(const kernel::Instruction& instruction);
  virtual llvm::Value* finishDivision(llvm::Value* result, llvm::Value* /*divisor*/) { return result; }
  virtual llvm::Value* reinterpret(llvm::Value* value, llvm::Type* type) { return builder_.CreateBitCast(value, type); }
  virtual llvm::Type* typeOfVariable(kernel::Type type) { return typeOf(type); }

  void emitBody(const kernel::Body& body);
  void emitLoop(llvm::Value* first, llvm::Value* end, int64_t unroll, const std::function<void(llvm::Value*)>& body);
  llvm::Value* stackSlot(llvm::Type* type);
  llvm::Value* operand(const kernel::Instruction& instruction, size_t position) const;
  /// Booleans take a byte in memory. 16-bit floats are only moved and converted, so they are integers.
  llvm::Type* typeOf(kernel::Type type, bool inMemory = false);

  static llvm::Align alignmentOf(const kernel::Instruction& access);

  const kernel::Kernel& kernel_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;

 private:
  llvm::Value* emit(const kernel::Instruction& instruction);
  llvm::Value* emitConstant(const kernel::Instruction& instruction);
  llvm::Value* emitArithmetic(const kernel::Instruction& instruction);
  llvm::Value* emitFloatArithmetic(ScalarOp function, llvm::Value* a, llvm::Value* b);
  llvm::Value* emitIntegerArithmetic(const kernel::Instruction& instruction, bool isSigned, llvm::Value* a,
                                     llvm::Value* b);
  llvm::Value* emitCast(llvm::Value* value, DType from, kernel::Type to);
  llvm::Value* emitStore(const kernel::Instruction& instruction);
  llvm::Value* storeMask(llvm::Value* mask, llvm::Type* stored);
  llvm::Value* emitZeros(int64_t bytes);
  void emitIf(const kernel::Instruction& instruction);
  llvm::BasicBlock* newBlock();

  std::vector<llvm::Value*> values_;
};

}  // namespace ingot
