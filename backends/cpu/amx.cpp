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

void moveSums(llvm::IRBuilder<>& builder, intrinsic::ID id, Value* sums) {
  for (int tile = 0; tile < kFirstLeftTile; ++tile)
    move(builder, id, tile, sums, ((tile / 2 * kernel::kBlockSide) + (tile % 2)) * kSide, kernel::kBlockSide);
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
  const int64_t stride = instruction.pattern[0];
  const int64_t width = instruction.pattern[1];
  left = builder.CreateGEP(builder.getInt32Ty(), left, builder.CreateMul(step, builder.getInt64(kSide)));
  right = builder.CreateGEP(builder.getInt32Ty(), right, builder.CreateMul(step, builder.getInt64(kSide * width)));
  const auto product = instruction.type.element == DType::I32 ? intrinsic::x86_tdpbusd : intrinsic::x86_tdpbf16ps;
  for (int row = 0; row < 2; ++row) {
    move(builder, intrinsic::x86_tileloadd64, kFirstLeftTile + row, left, row * kSide * stride, stride);
    for (int column = 0; column < 2; ++column) {
      if (row == 0) move(builder, intrinsic::x86_tileloadd64, kFirstRightTile + column, right, column * kSide, width);
      call(builder, product,
           {builder.getInt8((2 * row) + column), builder.getInt8(kFirstLeftTile + row),
            builder.getInt8(kFirstRightTile + column)});
    }
  }
}

void multiplyParts(llvm::IRBuilder<>& builder, const kernel::Instruction& instruction, const PartAddresses& addresses) {
  using kernel::parts::kPartWords;
  // By the number of the right factor's parts. Each product shares a factor with the one before, so half stays loaded.
  static const std::vector<std::pair<int, int>> kOrders[] = {{{2, 0}, {1, 0}, {0, 0}},
                                                             {{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}},
                                                             {{2, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 2}, {0, 0}}};
  const int64_t rightParts = instruction.pattern[0];
  const int64_t lines = instruction.pattern[1];
  const auto [left, right, ahead] = addresses;
  const auto& order = kOrders[rightParts - 1];
  std::array<int, kTiles> held{};
  held.fill(-1);
  const auto load = [&](int tile, Value* factor, int part) {
    if (std::exchange(held[tile], part) != part)
      move(builder, intrinsic::x86_tileloadd64, tile, factor, (part * kPartWords) + (tile % 2 * kSide * kSide), kSide);
  };
  for (int64_t k = 0, count = std::ssize(order); k < count; ++k) {
    // A tile is free to be loaded again the sooner, the sooner its products are done.
    const bool changesLeft = k + 1 < count && order[k + 1].first != order[k].first;
    for (const int sums : changesLeft ? std::array{0, 1, 2, 3} : std::array{0, 2, 1, 3}) {
      if (sums / 2 * kSide >= instruction.immediate) continue;
      load(kFirstLeftTile + (sums / 2), left, order[k].first);
      load(kFirstRightTile + (sums % 2), right, order[k].second);
      call(builder, intrinsic::x86_tdpbf16ps,
           {builder.getInt8(sums), builder.getInt8(kFirstLeftTile + (sums / 2)),
            builder.getInt8(kFirstRightTile + (sums % 2))});
    }
    for (int64_t line = k * lines / count; line < (k + 1) * lines / count; ++line) {
      builder.CreateIntrinsic(intrinsic::prefetch, {builder.getPtrTy()},
                              {builder.CreateConstGEP1_64(builder.getInt32Ty(), ahead, line * kSide),
                               builder.getInt32(0), builder.getInt32(2), builder.getInt32(1)});
    }
  }
}

void loadSums(llvm::IRBuilder<>& builder, Value* sums) { moveSums(builder, intrinsic::x86_tileloadd64, sums); }

void storeSums(llvm::IRBuilder<>& builder, Value* sums) { moveSums(builder, intrinsic::x86_tilestored64, sums); }

}  // namespace ingot::amx
