#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/target.hpp"
#include "codegen/ir/kernel.hpp"

namespace ingot {

/// Emits kernel IR's Dot with the best instructions that the target has.
llvm::Value* emitDot(llvm::IRBuilder<>& builder, const CpuTarget& target, const kernel::Instruction& dot,
                     llvm::Value* sums, llvm::Value* leftWords, llvm::Value* rightWords);

/// The extensions beyond its level that the target needs for this kernel.
std::vector<std::string> extensionsFor(const kernel::Kernel& kernel, const CpuTarget& target);

}  // namespace ingot
