#include "backends/cpu/word_products.hpp"

#include <llvm/IR/Module.h>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using llvm::Value;

Value* callIntrinsic(llvm::IRBuilder<>& builder, const std::string& name, llvm::Type* result,
                     const std::vector<Value*>& operands) {
  auto* const type = llvm::FunctionType::get(result, mapped(operands, std::mem_fn(&Value::getType)), false);
  return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction("llvm." + name, type), operands);
}

Value* addBytes(llvm::IRBuilder<>& builder, const CpuTarget& target, Value* sums, Value* unsignedWords,
                Value* signedWords, bool areSmall) {
  const int bits = 8 * target.processor.vectorBytes;
  const auto inLanesOf = [&](int width, Value* words) {
    return builder.CreateBitCast(words, llvm::FixedVectorType::get(builder.getIntNTy(width), bits / width));
  };
  const auto call = [&](const std::string& intrinsic, const std::vector<Value*>& operands) {
    return callIntrinsic(builder, intrinsic, sums->getType(), operands);
  };
  Value* const a = inLanesOf(8, unsignedWords);
  Value* const b = inLanesOf(8, signedWords);
  if (target.dotFeature.ends_with("vnni")) return call(text("x86.avx512.vpdpbusd.", bits), {sums, a, b});
  if (target.dotFeature == "i8mm") return call("aarch64.neon.usdot.v4i32.v16i8", {sums, a, b});
  if (target.dotFeature == "dotprod") {
    const std::string dot = "aarch64.neon.sdot.v4i32.v16i8";
    if (areSmall) return call(dot, {sums, a, b});
    // Both factors are signed here, so this takes (a - 128) * b, less -128 * b.
    Value* const offset = llvm::ConstantInt::get(a->getType(), 0x80);
    Value* const excess = call(dot, {llvm::Constant::getNullValue(sums->getType()), offset, b});
    return builder.CreateSub(call(dot, {sums, builder.CreateXor(a, offset), b}), excess);
  }
  // The second factor must have seven bits.
  if (target.dotFeature == "relaxed-simd" && areSmall)
    return call("wasm.relaxed.dot.i8x16.i7x16.add.signed", {b, a, sums});
  const std::string pairs = target.isWebAssembly() ? "wasm.dot"
                            : bits == 512          ? "x86.avx512.pmaddw.d.512"
                            : bits == 256          ? "x86.avx2.pmadd.wd"
                                                   : "x86.sse2.pmadd.wd";
  Value* const left = inLanesOf(16, a);
  if (areSmall && bits > 128) {
    const std::string bytes = bits == 512 ? "x86.avx512.pmaddubs.w.512" : "x86.avx2.pmadd.ub.sw";
    Value* const ones = llvm::ConstantInt::get(left->getType(), 1);
    return builder.CreateAdd(sums, call(pairs, {callIntrinsic(builder, bytes, left->getType(), {a, b}), ones}));
  }
  // x86 can add two products of bytes only with saturation, so even and odd bytes are widened apart.
  Value* const right = inLanesOf(16, b);
  Value* const even = call(pairs, {builder.CreateAnd(left, 0xff), builder.CreateAShr(builder.CreateShl(right, 8), 8)});
  return builder.CreateAdd(builder.CreateAdd(sums, even),
                           call(pairs, {builder.CreateLShr(left, 8), builder.CreateAShr(right, 8)}));
}

Value* addHalves(llvm::IRBuilder<>& builder, const CpuTarget& target, Value* sums, Value* left, Value* right) {
  llvm::Type* const halves = sums->getType()->getWithNewType(builder.getHalfTy());
  llvm::Type* const computed = target.halfFeature.empty() ? halves->getWithNewType(builder.getFloatTy()) : halves;
  const auto widened = [&](Value* bits) { return builder.CreateFPCast(builder.CreateBitCast(bits, halves), computed); };
  Value* const sum = builder.CreateFMA(widened(left), widened(right), widened(sums));
  return builder.CreateBitCast(builder.CreateFPCast(sum, halves), sums->getType());
}

}  // namespace

llvm::Value* emitDot(llvm::IRBuilder<>& builder, const CpuTarget& target, const kernel::Instruction& dot,
                     llvm::Value* sums, llvm::Value* leftWords, llvm::Value* rightWords) {
  const DType sumType = dot.type.element;
  if (sumType == DType::I32)
    return addBytes(builder, target, sums, leftWords, rightWords, dot.immediate == kernel::kSmallBytes);
  if (sumType == DType::F16) return addHalves(builder, target, sums, leftWords, rightWords);
  llvm::Type* const pairs = llvm::FixedVectorType::get(builder.getBFloatTy(), target.processor.vectorBytes / 2);
  return callIntrinsic(builder, "x86.avx512bf16.dpbf16ps.512", sums->getType(),
                       {sums, builder.CreateBitCast(leftWords, pairs), builder.CreateBitCast(rightWords, pairs)});
}

std::vector<std::string> extensionsFor(const kernel::Kernel& kernel, const CpuTarget& target) {
  std::vector<std::string> extensions;
  for (const kernel::Instruction& instruction : kernel.instructions) {
    const DType sums = instruction.type.element;
    if (instruction.op == kernel::Op::Dot) {
      addUnique(extensions, sums == DType::I32   ? target.dotFeature
                            : sums == DType::F16 ? target.halfFeature
                                                 : "avx512bf16");
    } else if (instruction.op == kernel::Op::HoldSums) {
      addUnique<std::string>(extensions, sums == DType::I32 ? "amx-int8" : "amx-bf16");
    }
  }
  std::erase(extensions, "");
  return extensions;
}

}  // namespace ingot
