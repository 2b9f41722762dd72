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
  /// Emits Task, Scalar, Buffer, Scratch and Fault.
  virtual llvm::Value* emitForTarget(const kernel::Instruction& instruction) = 0;

  void emitBody(const kernel::Body& body);
  void emitLoop(llvm::Value* first, llvm::Value* end, int64_t unroll, const std::function<void(llvm::Value*)>& body);
  llvm::Value* stackSlot(llvm::Type* type);
  llvm::Value* operand(const kernel::Instruction& instruction, size_t position) const;
  /// Booleans take a byte in memory. 16-bit floats are only ever moved, so they are integers.
  llvm::Type* typeOf(kernel::Type type, bool inMemory = false);

  const kernel::Kernel& kernel_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;

 private:
  llvm::Value* emit(const kernel::Instruction& instruction);
  llvm::Value* emitConstant(const kernel::Instruction& instruction);
  llvm::Value* emitArithmetic(const kernel::Instruction& instruction);
  llvm::Value* emitFloatArithmetic(ScalarOp function, llvm::Value* a, llvm::Value* b);
  llvm::Value* emitIntegerArithmetic(ScalarOp function, bool isSigned, llvm::Value* a, llvm::Value* b);
  llvm::Value* emitCast(llvm::Value* value, DType from, kernel::Type to);
  llvm::Value* emitLoad(const kernel::Instruction& instruction);
  llvm::Value* emitStore(const kernel::Instruction& instruction);
  llvm::Value* emitZeros(int64_t bytes);
  void emitIf(const kernel::Instruction& instruction);
  llvm::BasicBlock* newBlock();

  std::vector<llvm::Value*> values_;
};

}  // namespace ingot
