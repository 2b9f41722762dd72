#pragma once

#include "codegen/cpu/attention.hpp"

namespace ingot::kernel::cpu {

/// Stores the results of `count` queries of a head, with both products in parts. Returns whether any of them is
/// spoiled.
Val attendInParts(Context& context, const AttentionDesign& design, const Index& head, Expr firstQuery, Expr count);

}  // namespace ingot::kernel::cpu
