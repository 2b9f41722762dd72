#pragma once

#include "codegen/context.hpp"

namespace ingot::kernel {

/// Applies the steps of the group's attention, such as a scale and a mask, to the score at `index`.
Val adjustScore(Context& context, Val score, const Index& index, Expr mask);

/// Whether the steps may hide many keys from some queries, as a causal mask does.
bool mayHideKeys(const Context& context);
/// False where the steps push any score so far down that it has no weight beside one that they do not.
Val isVisible(Context& context, const Index& index, Expr mask);

/// A NaN need not win here: it spoils the row's sum anyway.
inline Val greater(Val a, Val b) { return select(a < b, b, a); }
/// The result of an online softmax, from the weighted sums and the total of the weights.
Val normalised(Context& context, Val sums, Val total);

}  // namespace ingot::kernel
