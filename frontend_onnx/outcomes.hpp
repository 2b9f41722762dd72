// Lowering for both outcomes of a condition that the call decides: the branches of an If, and the rest of a graph
// after a node whose rank is open. Ranks are static in the IR, so there each outcome gets its own copy of that rest.
#pragma once

#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {

/// What was lowered in a block of its own, or why it could not be.
struct Outcome {
  Outcome(Builder& builder, const std::function<Results()>& lower);

  Block block;
  Results results;
  std::exception_ptr refusal;
  std::string cause;
  /// Whether the nodes do not fit their inputs. No other export and no flag is known to help then.
  bool isMisfit = false;
};

/// If only one of the two could be lowered: has calls fail that need the other, and gives that one's results.
std::optional<Results> onlyOutcome(Builder& builder, Expr condition, const Outcome& then, const Outcome& otherwise);
/// An If between them. Nothing if their results differ in rank or in kind.
std::optional<Data> eitherOutcome(Builder& builder, Expr condition, const Outcome& then, const Outcome& otherwise,
                                  size_t symbolsBefore);

/// Lowers `rest` for each outcome. Throws `open` again if the results then differ in rank, unless they may.
Results forEachOutcome(Import& import, const OpenRank& open, bool allowsOpenRanks,
                       const std::function<Results()>& rest);

}  // namespace ingot::frontend
