#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/target.hpp"

namespace ingot {

/// Emits kernel IR's Dot with the best instructions that the target has.
llvm::Value* emitDot(llvm::IRBuilder<>& builder, const CpuTarget& target, llvm::Value* sums, llvm::Value* unsignedWords,
                     llvm::Value* signedWords);

}  // namespace ingot
