// Kernel IR's matrix unit with Intel's tile registers: four hold the sums, and two each of the factors.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "codegen/ir/kernel.hpp"

namespace ingot::amx {

/// A tile is a square of words.
inline constexpr int64_t kSide = kernel::parts::kWords;

/// Before a function's first product, and after its last.
void configure(llvm::IRBuilder<>& builder);
void release(llvm::IRBuilder<>& builder);

void clearSums(llvm::IRBuilder<>& builder);
/// Adds the products of one tile's depth, which is `step` tiles into the sum.
void multiply(llvm::IRBuilder<>& builder, const kernel::Instruction& instruction, llvm::Value* left, llvm::Value* right,
              llvm::Value* step);
struct PartAddresses {
  llvm::Value* left;
  llvm::Value* right;
  llvm::Value* ahead;
};
void multiplyParts(llvm::IRBuilder<>& builder, const kernel::Instruction& instruction, const PartAddresses& addresses);

void loadSums(llvm::IRBuilder<>& builder, llvm::Value* sums);
void storeSums(llvm::IRBuilder<>& builder, llvm::Value* sums);

}  // namespace ingot::amx
