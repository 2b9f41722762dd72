// Float32 blocks on a matrix unit for bfloat16. Each factor is the sum of three parts, and the six largest of their
// nine products are summed in float32; the others are below its rounding.
#pragma once

#include "codegen/context.hpp"
#include "codegen/parts.hpp"

namespace ingot::kernel::cpu {

/// How much of the sum a step takes. A word pairs two elements that are half of that apart, so that no lane has to
/// move.
inline constexpr int64_t kSplitDepth = 2 * parts::kWords;

/// Stores a vector of words of each part, given where the first part's go.
void storeParts(Indexer& indexer, Access access, int64_t count, Val low, Val high);
/// Where a vector of a right factor's words lies in its part.
Expr rightWordsAt(Indexer& indexer, Expr word, Expr firstColumn);

/// The operands of MultiplyParts.
struct SplitStep {
  Val sums;
  Val left;
  Val right;
  int64_t rightParts = parts::kCount;
  Val ahead = right;
  int64_t linesAhead = 0;
};

/// Adds a step to that many rows of the sums that the unit holds. Later rows may change too.
void addStep(Context& context, const SplitStep& step, Expr rows);
/// What sums of steps stand for.
inline Val unscaled(Val sums) { return sums * (1 / (parts::kScale * parts::kScale)); }

/// How much longer the unit takes at these sizes' number of threads than on one.
double crowdingAt(const Sizes& sizes);
/// Whether the unit's estimate beats that of vectors by enough to be trusted.
bool splittingPays(const Target& target, double cycles, double cyclesOfVectors);

}  // namespace ingot::kernel::cpu
