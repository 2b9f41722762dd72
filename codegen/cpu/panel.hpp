#pragma once

#include "codegen/elements.hpp"

namespace ingot::kernel::cpu {

/// The right operand of a product, seen as a matrix whose rows are summed over.
struct Matrix {
  Value value;
  Expr rows;
  Expr columns;
  std::function<Index(Expr row, Expr column)> index;
};

/// The elements that `packPanel` may write.
Expr panelSize(const Context& context, const Matrix& matrix, int64_t vectors);

/// Copies the matrix's columns from `firstColumn` on into a row-major panel that is `vectors` wide.
void packPanel(Context& context, const Matrix& matrix, Expr firstColumn, int64_t vectors, Val panel);

}  // namespace ingot::kernel::cpu
