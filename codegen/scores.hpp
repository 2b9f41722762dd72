#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel {

/// Applies the steps of the group's attention, such as a scale and a mask, to the score at `index`.
Val adjustScore(Context& context, Val score, const Index& index, Expr mask);

}  // namespace ingot::kernel
