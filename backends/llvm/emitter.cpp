#include "backends/llvm/emitter.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include "compiler/support/error.hpp"

namespace ingot {

using kernel::Instruction;
using kernel::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

LlvmEmitter::LlvmEmitter(const kernel::Kernel& kernel, llvm::Function& function)
    : kernel_(kernel), function_(function), builder_(function.getContext()), values_(kernel.instructions.size()) {
  builder_.SetInsertPoint(newBlock());
}

llvm::BasicBlock* LlvmEmitter::newBlock() { return llvm::BasicBlock::Create(function_.getContext(), "", &function_); }

Value* LlvmEmitter::operand(const Instruction& instruction, size_t position) const {
  return position < instruction.operands.size() ? values_[instruction.operands[position]] : nullptr;
}

llvm::Type* LlvmEmitter::typeOf(kernel::Type type, bool inMemory) {
  llvm::Type* element = builder_.getIntNTy(type.element == DType::Bool && !inMemory ? 1 : 8 * byteSize(type.element));
  if (type.element == DType::F32) element = builder_.getFloatTy();
  if (type.element == DType::F64) element = builder_.getDoubleTy();
  return type.lanes == 1 ? element : llvm::FixedVectorType::get(element, type.lanes);
}

Value* LlvmEmitter::stackSlot(llvm::Type* type) {
  llvm::BasicBlock& entry = function_.getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

void LlvmEmitter::emitBody(const kernel::Body& body) {
  for (const kernel::Id id : body) values_[id] = emit(kernel_.instructions[id]);
}

Value* LlvmEmitter::emit(const Instruction& instruction) {
  Value* const a = operand(instruction, 0);
  Value* const b = operand(instruction, 1);
  const kernel::Type type = instruction.type;
  switch (instruction.op) {
    case Op::Constant: return emitConstant(instruction);
    case Op::Ramp: return type.lanes == 1 ? emitConstant(instruction) : builder_.CreateStepVector(typeOf(type));
    case Op::Zeros: return emitZeros(instruction.immediate);
    case Op::Advance: return builder_.CreateGEP(typeOf(type, true), a, b);
    case Op::Either: return builder_.CreateSelect(a, b, operand(instruction, 2));
    case Op::Arithmetic: return emitArithmetic(instruction);
    case Op::Reinterpret: return reinterpret(a, typeOf(type));
    case Op::Splat: return builder_.CreateVectorSplat(type.lanes, a);
    case Op::Shuffle: {
      Value* const shuffled = builder_.CreateShuffleVector(a, b, instruction.pattern);
      return type.lanes == 1 ? builder_.CreateExtractElement(shuffled, uint64_t{0}) : shuffled;
    }
    case Op::Any: return builder_.CreateOrReduce(a);
    case Op::Load:
    case Op::Gather:
      return type.element == DType::Bool ? builder_.CreateIsNotNull(emitRead(instruction)) : emitRead(instruction);
    case Op::Store:
    case Op::Scatter: return emitStore(instruction);
    case Op::Variable: return stackSlot(typeOfVariable(type));
    case Op::Get: return builder_.CreateBitCast(builder_.CreateLoad(typeOfVariable(type), a), typeOf(type));
    case Op::Set:
      return builder_.CreateStore(builder_.CreateBitCast(b, llvm::cast<llvm::AllocaInst>(a)->getAllocatedType()), a);
    case Op::For:
      emitLoop(llvm::Constant::getNullValue(b->getType()), b, instruction.immediate, [&](Value* counter) {
        values_[instruction.operands[0]] = counter;
        emitBody(instruction.bodies[0]);
      });
      return nullptr;
    case Op::If: emitIf(instruction); return nullptr;
    default: return emitForTarget(instruction);
  }
}

Value* LlvmEmitter::emitConstant(const Instruction& instruction) {
  llvm::Type* const type = typeOf(instruction.type);
  llvm::Type* const bits = type->getWithNewType(builder_.getIntNTy(type->getScalarSizeInBits()));
  return builder_.CreateBitCast(llvm::ConstantInt::get(bits, instruction.immediate), type);
}

Value* LlvmEmitter::emitZeros(int64_t bytes) {
  // Rounding up lets kernels share one array, which then stays in the cache.
  const uint64_t size = llvm::PowerOf2Ceil(std::max<int64_t>(bytes, 8192));
  llvm::Type* const type = llvm::ArrayType::get(builder_.getInt8Ty(), size);
  auto* const zeros = function_.getParent()->getOrInsertGlobal(text("zeros", size), type);
  zeros->setInitializer(llvm::Constant::getNullValue(type));
  zeros->setLinkage(llvm::GlobalValue::InternalLinkage);
  zeros->setAlignment(llvm::Align(64));
  return zeros;
}

Value* LlvmEmitter::emitArithmetic(const Instruction& instruction) {
  Value* const a = operand(instruction, 0);
  Value* const b = operand(instruction, 1);
  const DType type = kernel_.instructions[instruction.operands[0]].type.element;
  if (instruction.function == ScalarOp::Select) return builder_.CreateSelect(a, b, operand(instruction, 2));
  if (instruction.function == ScalarOp::Cast) return emitCast(a, type, instruction.type);
  return isFloat(type) ? emitFloatArithmetic(instruction.function, a, b)
                       : emitIntegerArithmetic(instruction, isSigned(type), a, b);
}

Value* LlvmEmitter::emitFloatArithmetic(ScalarOp function, Value* a, Value* b) {
  llvm::FastMathFlags fusable;
  fusable.setAllowContract();
  switch (function) {
    case ScalarOp::Add: return builder_.CreateFAddFMF(a, b, fusable);
    case ScalarOp::Mul: return builder_.CreateFMulFMF(a, b, fusable);
    case ScalarOp::Sub: return builder_.CreateFSub(a, b);
    case ScalarOp::Div: return builder_.CreateFDiv(a, b);
    case ScalarOp::Min: return builder_.CreateMinimum(a, b);
    case ScalarOp::Max: return builder_.CreateMaximum(a, b);
    case ScalarOp::Less: return builder_.CreateFCmpOLT(a, b);
    case ScalarOp::LessEqual: return builder_.CreateFCmpOLE(a, b);
    case ScalarOp::Equal: return builder_.CreateFCmpOEQ(a, b);
    case ScalarOp::Neg: return builder_.CreateFNeg(a);
    case ScalarOp::Abs: return builder_.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case ScalarOp::Floor: return builder_.CreateUnaryIntrinsic(intrinsic::floor, a);
    case ScalarOp::Ceil: return builder_.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case ScalarOp::Round: return builder_.CreateUnaryIntrinsic(intrinsic::roundeven, a);
    case ScalarOp::Sqrt: return builder_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    default: internalError(text("no instruction computes ", function, " on floats"));
  }
}

Value* LlvmEmitter::emitIntegerArithmetic(const Instruction& instruction, bool isSigned, Value* a, Value* b) {
  const ScalarOp function = instruction.function;
  const bool exact = instruction.immediate == kernel::kExact;
  switch (function) {
    case ScalarOp::Add: return builder_.CreateAdd(a, b, "", false, exact);
    case ScalarOp::Sub: return builder_.CreateSub(a, b);
    case ScalarOp::Mul: return builder_.CreateMul(a, b, "", false, exact);
    case ScalarOp::Div: return isSigned ? builder_.CreateSDiv(a, b) : finishDivision(builder_.CreateUDiv(a, b), b);
    case ScalarOp::Rem: return isSigned ? builder_.CreateSRem(a, b) : finishDivision(builder_.CreateURem(a, b), b);
    case ScalarOp::Min: return builder_.CreateBinaryIntrinsic(isSigned ? intrinsic::smin : intrinsic::umin, a, b);
    case ScalarOp::Max: return builder_.CreateBinaryIntrinsic(isSigned ? intrinsic::smax : intrinsic::umax, a, b);
    case ScalarOp::And: return builder_.CreateAnd(a, b);
    case ScalarOp::Or: return builder_.CreateOr(a, b);
    case ScalarOp::Xor: return builder_.CreateXor(a, b);
    case ScalarOp::ShiftLeft: return builder_.CreateShl(a, b);
    case ScalarOp::ShiftRight: return isSigned ? builder_.CreateAShr(a, b) : builder_.CreateLShr(a, b);
    case ScalarOp::Less: return isSigned ? builder_.CreateICmpSLT(a, b) : builder_.CreateICmpULT(a, b);
    case ScalarOp::LessEqual: return isSigned ? builder_.CreateICmpSLE(a, b) : builder_.CreateICmpULE(a, b);
    case ScalarOp::Equal: return builder_.CreateICmpEQ(a, b);
    case ScalarOp::Neg: return builder_.CreateNeg(a);
    case ScalarOp::Abs: return isSigned ? builder_.CreateBinaryIntrinsic(intrinsic::abs, a, builder_.getFalse()) : a;
    default: internalError(text("no instruction computes ", function, " on integers"));
  }
}

Value* LlvmEmitter::emitCast(Value* value, DType from, kernel::Type to) {
  llvm::Type* const type = typeOf(to);
  if (to.element == DType::Bool) return builder_.CreateIsNotNull(value);
  const auto halfType = [&](DType half) {
    return type->getWithNewType(half == DType::F16 ? builder_.getHalfTy() : builder_.getBFloatTy());
  };
  if (isStorageOnly(from)) return builder_.CreateFPExt(builder_.CreateBitCast(value, halfType(from)), type);
  if (isStorageOnly(to.element))
    return builder_.CreateBitCast(builder_.CreateFPTrunc(value, halfType(to.element)), type);
  if (isFloat(from) && isFloat(to.element)) return builder_.CreateFPCast(value, type);
  if (from == DType::F32 && byteSize(to.element) < 4) {
    // LLVM would saturate one lane at a time.
    const auto bound = [&](int64_t limit) {
      return llvm::ConstantFP::get(value->getType(), static_cast<double>(limit));
    };
    const auto [lo, hi] = rangeOf(to.element);
    if (lo < 0) value = builder_.CreateSelect(builder_.CreateFCmpORD(value, value), value, bound(0));
    value = builder_.CreateSelect(builder_.CreateFCmpOGT(value, bound(lo)), value, bound(lo));
    value = builder_.CreateSelect(builder_.CreateFCmpOLT(value, bound(hi)), value, bound(hi));
    return builder_.CreateTrunc(builder_.CreateFPToSI(value, typeOf({DType::I32, to.lanes})), type);
  }
  if (isFloat(from)) {
    return builder_.CreateIntrinsic(type, isSigned(to.element) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                                    {value});
  }
  if (!isFloat(to.element)) return builder_.CreateIntCast(value, type, isSigned(from));
  return isSigned(from) ? builder_.CreateSIToFP(value, type) : builder_.CreateUIToFP(value, type);
}

llvm::Align LlvmEmitter::alignmentOf(const Instruction& access) {
  const size_t lanes = (access.immediate & kernel::kAligned) != 0 ? access.type.lanes : 1;
  return llvm::Align(std::min<size_t>(lanes * byteSize(access.type.element), 16));
}

Value* LlvmEmitter::emitRead(const Instruction& instruction) {
  llvm::Type* const type = typeOf(instruction.type, true);
  const llvm::Align alignment = alignmentOf(instruction);
  Value* const address = operand(instruction, 0);
  Value* const zero = llvm::Constant::getNullValue(type);
  llvm::Instruction* loaded = nullptr;
  if (instruction.op == Op::Gather) {
    Value* const addresses = builder_.CreateGEP(type->getScalarType(), address, operand(instruction, 1));
    loaded = builder_.CreateMaskedGather(type, addresses, alignment, operand(instruction, 2), zero);
  } else if (Value* const mask = operand(instruction, 1)) {
    loaded = builder_.CreateMaskedLoad(type, address, alignment, mask, zero);
  } else {
    loaded = builder_.CreateAlignedLoad(type, address, alignment);
    if ((instruction.immediate & kernel::kReadOnly) != 0) {
      loaded->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(builder_.getContext(), {}));
    }
  }
  return loaded;
}

/// With AVX-512, LLVM 22 turns a truncating store of one known lane into a store of the whole wide element, which
/// overwrites its neighbours. So there it must not learn the mask.
Value* LlvmEmitter::storeMask(Value* mask, llvm::Type* stored) {
  const bool mayTruncate = stored->isVectorTy() && stored->isIntOrIntVectorTy() && stored->getScalarSizeInBits() < 64;
  if (!mayTruncate || function_.getFnAttribute("target-cpu").getValueAsString() != "x86-64-v4") return mask;
  llvm::Type* const bits = builder_.getIntNTy(mask->getType()->getPrimitiveSizeInBits());
  llvm::Type* const word = builder_.getInt32Ty();
  llvm::CallInst* const hidden =
      builder_.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(word, {word}, false), "", "=r,0", false),
                          {builder_.CreateZExt(builder_.CreateBitCast(mask, bits), word)});
  hidden->setDoesNotAccessMemory();
  return builder_.CreateBitCast(builder_.CreateTrunc(hidden, bits), mask->getType());
}

Value* LlvmEmitter::emitStore(const Instruction& instruction) {
  llvm::Type* const type = typeOf(instruction.type, true);
  const llvm::Align alignment = alignmentOf(instruction);
  const size_t position = instruction.op == Op::Scatter ? 2 : 1;
  Value* const address = operand(instruction, 0);
  Value* const value = builder_.CreateZExtOrBitCast(operand(instruction, position), type);
  Value* const mask = operand(instruction, position + 1);
  if (instruction.op == Op::Scatter) {
    Value* const addresses = builder_.CreateGEP(type->getScalarType(), address, operand(instruction, 1));
    return builder_.CreateMaskedScatter(value, addresses, alignment, mask);
  }
  if (mask != nullptr) return builder_.CreateMaskedStore(value, address, alignment, storeMask(mask, type));
  return builder_.CreateAlignedStore(value, address, alignment);
}

void LlvmEmitter::emitLoop(Value* first, Value* end, int64_t unroll, const std::function<void(Value*)>& body) {
  llvm::BasicBlock* const before = builder_.GetInsertBlock();
  llvm::BasicBlock* const start = newBlock();
  llvm::BasicBlock* const after = newBlock();
  builder_.CreateCondBr(builder_.CreateICmpSLT(first, end), start, after);
  builder_.SetInsertPoint(start);
  llvm::PHINode* const counter = builder_.CreatePHI(first->getType(), 2);
  counter->addIncoming(first, before);
  body(counter);
  Value* const next = builder_.CreateNSWAdd(counter, llvm::ConstantInt::get(first->getType(), 1));
  counter->addIncoming(next, builder_.GetInsertBlock());

  llvm::LLVMContext& context = builder_.getContext();
  llvm::MDNode* const hint =
      unroll > 1 ? llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.unroll.count"),
                                               llvm::ConstantAsMetadata::get(builder_.getInt32(unroll))})
                 : llvm::MDNode::get(context, {llvm::MDString::get(context, "llvm.loop.unroll.disable")});
  llvm::MDNode* const loop = llvm::MDNode::getDistinct(context, {nullptr, hint});
  loop->replaceOperandWith(0, loop);
  builder_.CreateCondBr(builder_.CreateICmpNE(next, end), start, after)->setMetadata(llvm::LLVMContext::MD_loop, loop);
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
}

void LlvmEmitter::emitIf(const Instruction& instruction) {
  const std::array outcomes = {newBlock(), newBlock()};
  llvm::BasicBlock* const after = newBlock();
  builder_.CreateCondBr(operand(instruction, 0), outcomes[0], outcomes[1]);
  for (size_t k = 0; k < outcomes.size(); ++k) {
    builder_.SetInsertPoint(outcomes[k]);
    emitBody(instruction.bodies[k]);
    builder_.CreateBr(after);
  }
  after->moveAfter(builder_.GetInsertBlock());
  builder_.SetInsertPoint(after);
}

}  // namespace ingot
