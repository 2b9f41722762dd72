#pragma once

#include "codegen/cpu/attention.hpp"

namespace ingot::kernel::cpu {

/// Stores the results of `count` queries of a head, with both products in parts. Each query gets a vector of
/// `checksums`, which is not finite if its result is spoiled. Returns whether any is.
Val attendInParts(Context& context, const AttentionDesign& design, const Index& head, Expr firstQuery, Expr count,
                  Val checksums);

}  // namespace ingot::kernel::cpu
