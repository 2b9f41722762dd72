#include "backends/cpu/amx.hpp"

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

namespace ingot::amx {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::Value;

constexpr int64_t kWordBytes = 4;
constexpr int kFirstLeftTile = 4;
constexpr int kFirstRightTile = 6;
constexpr int kTiles = 8;

void call(llvm::IRBuilder<>& builder, intrinsic::ID id, llvm::ArrayRef<Value*> operands) {
  builder.CreateIntrinsic(builder.getVoidTy(), id, operands);
}

/// Loads or stores a tile whose rows are `stride` words apart.
void move(llvm::IRBuilder<>& builder, intrinsic::ID id, int tile, Value* address, int64_t offset, int64_t stride) {
  call(builder, id,
       {builder.getInt8(tile), builder.CreateConstGEP1_64(builder.getInt32Ty(), address, offset),
        builder.getInt64(stride * kWordBytes)});
}

}  // namespace

void configure(llvm::IRBuilder<>& builder) {
  // Palette 1, then the bytes of each tile's rows in 16 bits, then the numbers of rows.
  std::array<uint8_t, 64> shapes = {1};
  for (int tile = 0; tile < kTiles; ++tile) {
    shapes[16 + (2 * tile)] = kSide * kWordBytes;
    shapes[48 + tile] = kSide;
  }
  llvm::Constant* const contents = llvm::ConstantDataArray::get(builder.getContext(), shapes);
  auto* const global = builder.GetInsertBlock()->getModule()->getOrInsertGlobal("tile_shapes", contents->getType());
  global->setInitializer(contents);
  global->setConstant(true);
  global->setLinkage(llvm::GlobalValue::InternalLinkage);
  call(builder, intrinsic::x86_ldtilecfg, {global});
}

void release(llvm::IRBuilder<>& builder) { call(builder, intrinsic::x86_tilerelease, {}); }

void clearSums(llvm::IRBuilder<>& builder) {
  for (int tile = 0; tile < kFirstLeftTile; ++tile) call(builder, intrinsic::x86_tilezero, {builder.getInt8(tile)});
}

void multiply(llvm::IRBuilder<>& builder, const kernel::Instruction& instruction, Value* left, Value* right,
              Value* step) {
  const int64_t depth = instruction.immediate;
  const int64_t width = instruction.pattern[0];
  left = builder.CreateGEP(builder.getInt32Ty(), left, builder.CreateMul(step, builder.getInt64(kSide)));
  right = builder.CreateGEP(builder.getInt32Ty(), right, builder.CreateMul(step, builder.getInt64(kSide * width)));
  const auto product = instruction.type.element == DType::I32 ? intrinsic::x86_tdpbusd : intrinsic::x86_tdpbf16ps;
  for (int row = 0; row < 2; ++row) {
    move(builder, intrinsic::x86_tileloadd64, kFirstLeftTile + row, left, row * kSide * depth, depth);
    for (int column = 0; column < 2; ++column) {
      if (row == 0) move(builder, intrinsic::x86_tileloadd64, kFirstRightTile + column, right, column * kSide, width);
      call(builder, product,
           {builder.getInt8((2 * row) + column), builder.getInt8(kFirstLeftTile + row),
            builder.getInt8(kFirstRightTile + column)});
    }
  }
}

void storeSums(llvm::IRBuilder<>& builder, Value* sums) {
  for (int tile = 0; tile < kFirstLeftTile; ++tile) {
    move(builder, intrinsic::x86_tilestored64, tile, sums, ((tile / 2 * kernel::kBlockSide) + (tile % 2)) * kSide,
         kernel::kBlockSide);
  }
}

}  // namespace ingot::amx
