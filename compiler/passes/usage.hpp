// How each value of a graph is used, which decides whether fusion may leave it out of memory.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/graph/queries.hpp"

namespace ingot {

struct Usage {
  /// The nodes that read it, directly or through views.
  std::unordered_set<const Node*> readers;
  /// Whether a reader takes some elements many times, as a broadcast or a window does.
  bool reread = false;
  /// Whether attention combines it with the scores, and it is as large as they are. Storing it would take length
  /// squared.
  bool masksScores = false;
  /// Whether it is a part of a product's weights that indices choose. Storing it would copy them in each call.
  bool isChosenWeights = false;
  /// Whether it only decodes something narrower, which readers do for themselves.
  bool isDecoded = false;
  bool needsBuffer = false;
  /// Whether it crosses the boundary of a block, and so needs a buffer too, or is a padded table.
  bool rowMajor = false;
};

/// How a target's contractions get their left operands: element by element, or by copying tiles to scratch memory,
/// padding and widening on the way.
enum class OperandAccess : uint8_t { InPlace, ByTiles };

using Usages = std::unordered_map<Value, Usage>;

/// `isFixed` says by what bytes may be shifted and scaled, and still be left to their readers to decode.
Usages analyseUsage(const Graph& graph, OperandAccess access, bool (*isFixed)(Value) = viewsConstant);
/// Leaves a constant times one number to its reader, as the corrections for a dynamic zero point and scale are. A
/// launch for it would part a product from its epilogue.
void leaveScaledConstantsToReaders(const Graph& graph, Usages& usages);
/// With no more queries than this, attention waits for its keys and values, and gains nothing from having them copied.
inline constexpr int64_t kFewQueries = 8;
/// For a target whose attention has its operands copied as they lie in memory: it needs them there, but for a scale.
void storeOperandsOfAttention(const Graph& graph, Usages& usages);

/// Whether it is rows with one of zeros after them. Those who gather from such a table take whole rows, so it is laid
/// out row by row, and their loops run along the rows.
bool isPaddedTable(Value value);

}  // namespace ingot
