#pragma once

#include "codegen/elements.hpp"

namespace ingot::kernel {

/// The sizes of a group's attention.
struct AttentionShape {
  explicit AttentionShape(const Problem& problem);
  /// As one head has them. In a ragged batch it may have fewer keys than the others.
  AttentionShape(Context& context, const Index& head);

  Shape heads;
  Expr queries;
  Expr keys;
  /// Of a query or a key, and of a value.
  Expr depth;
  Expr width;
};

/// Applies the steps of the group's attention, such as a scale and a mask, to the score at `index`.
Val adjustScore(Context& context, Val score, const Index& index, Expr mask);

/// Whether the steps may hide many keys from some queries, as a causal mask does.
bool mayHideKeys(const Problem& problem);
/// Whether they may hide any key, if only the same from all queries.
bool hasMask(const Problem& problem);
/// Whether a key is hidden, given what they make of a score of 0.
Val hides(const Problem& problem, Val adjustedZero);
/// False where the steps push any score so far down that it has no weight beside one that they do not.
Val isVisible(Context& context, const Index& index, Expr mask);

/// A NaN need not win here: it spoils the row's sum anyway.
inline Val greater(Val a, Val b) { return select(a < b, b, a); }
/// A score's weight beside the greatest so far. While every key is masked out, all weights are 0.
Val weightOf(Val score, Val greatest);
/// The result of an online softmax, from the weighted sums and the total of the weights.
Val normalised(Context& context, Val sums, Val total);

/// A hidden key takes no part, but a weight of 0 does not cancel a NaN or an infinity in its row. And sums of huge
/// values can overflow before they are normalised. So where sums are not finite, generators call this. It works out the
/// results at a point from the visible keys alone, as a running mean, and stores them again.
void redoWithVisibleKeys(Context& context, const Point& point);
/// The same, whether or not it could help.
void redoQuery(Context& context, const Point& point);
/// The sums, or zeros where that could change nothing: without a mask, a total that is NaN comes from the data.
Val unlessBeyondHelp(Context& context, Val sums, Val total);

}  // namespace ingot::kernel
