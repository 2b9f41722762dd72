#pragma once

#include "codegen/cpu/generators.hpp"

namespace ingot::kernel::cpu {

struct TileShape {
  int64_t rows = 1;
  int64_t vectors = 1;
};

/// The shape that multiplies fastest, counting the part of its last row and column of tiles that is wasted.
/// `mostRows` limits how many addresses are held at once.
TileShape fastestTile(const Processor& processor, int lanes, Expr rows, Expr columns, int64_t mostRows);

/// Sums of outer products, held in registers.
class RegisterTile {
 public:
  using Cell = std::function<Val(int64_t row, int64_t vector)>;
  using Operand = std::function<Val(int64_t)>;

  RegisterTile(TileShape shape, const Cell& initial);

  /// Adds the product of one scalar for each row and one vector for each column of the tile.
  void addProducts(const Operand& left, const Operand& right) const;
  Val at(int64_t row, int64_t vector) const;

 private:
  TileShape shape_;
  Vals sums_;
};

}  // namespace ingot::kernel::cpu
