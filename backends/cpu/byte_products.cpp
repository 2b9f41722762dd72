#include "backends/cpu/byte_products.hpp"

#include <llvm/IR/Module.h>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

llvm::Value* emitDot(llvm::IRBuilder<>& builder, const CpuTarget& target, llvm::Value* sums, llvm::Value* unsignedWords,
                     llvm::Value* signedWords) {
  using llvm::Value;
  const int bits = 8 * target.processor.vectorBytes;
  const auto inLanesOf = [&](int width, Value* words) {
    return builder.CreateBitCast(words, llvm::FixedVectorType::get(builder.getIntNTy(width), bits / width));
  };
  const auto call = [&](const std::string& intrinsic, const std::vector<Value*>& operands) -> Value* {
    auto* const type = llvm::FunctionType::get(sums->getType(), mapped(operands, std::mem_fn(&Value::getType)), false);
    return builder.CreateCall(builder.GetInsertBlock()->getModule()->getOrInsertFunction("llvm." + intrinsic, type),
                              operands);
  };
  Value* const a = inLanesOf(8, unsignedWords);
  Value* const b = inLanesOf(8, signedWords);
  if (target.dotFeature.ends_with("vnni")) return call(text("x86.avx512.vpdpbusd.", bits), {sums, a, b});
  if (target.dotFeature == "i8mm") return call("aarch64.neon.usdot.v4i32.v16i8", {sums, a, b});
  if (target.dotFeature == "dotprod") {
    // Both factors are signed here, so this takes (a - 128) * b, less -128 * b.
    const std::string dot = "aarch64.neon.sdot.v4i32.v16i8";
    Value* const offset = llvm::ConstantInt::get(a->getType(), 0x80);
    Value* const excess = call(dot, {llvm::Constant::getNullValue(sums->getType()), offset, b});
    return builder.CreateSub(call(dot, {sums, builder.CreateXor(a, offset), b}), excess);
  }
  // x86 can add two products of bytes only with saturation, so even and odd bytes are widened apart.
  const std::string pairs = bits == 512   ? "x86.avx512.pmaddw.d.512"
                            : bits == 256 ? "x86.avx2.pmadd.wd"
                                          : "x86.sse2.pmadd.wd";
  Value* const left = inLanesOf(16, a);
  Value* const right = inLanesOf(16, b);
  Value* const even = call(pairs, {builder.CreateAnd(left, 0xff), builder.CreateAShr(builder.CreateShl(right, 8), 8)});
  return builder.CreateAdd(builder.CreateAdd(sums, even),
                           call(pairs, {builder.CreateLShr(left, 8), builder.CreateAShr(right, 8)}));
}

}  // namespace ingot
