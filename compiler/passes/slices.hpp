#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Where each element of a view's input lands, and whether the view has it at all. Indices run over the input's axes.
struct SliceInverse {
  Index index;
  Expr mask = 1;
};

/// For a view that takes one range of each axis, and may split and transpose those.
std::optional<SliceInverse> invertSlice(Value value);

}  // namespace ingot
