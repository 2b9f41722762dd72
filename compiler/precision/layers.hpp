#pragma once

#include "compiler/graph/builder.hpp"

namespace ingot {

/// A float32 product of an activation and constant weights, or a lookup of rows in a table of them.
///
/// Its weights are seen as a matrix with one *line* for each output channel of each group, which holds what that
/// channel sums over. A table's lines are its rows.
struct Layer {
  /// The name of the model's node, and `#2`, `#3`... where that is not enough.
  std::string id;
  const Node* node = nullptr;
  Value weights;
  /// Axes of the weights.
  Axes groupAxes;
  Axes channelAxes;
  Axes summedAxes;
  /// Whether it lies in a branch or a loop.
  bool isNested = false;
  /// Whether its lines are the rows of a lookup table, as an output layer's are if it is tied to an embedding.
  bool readsTable = false;

  bool isLookup() const { return node->as<op::Gather>() != nullptr; }
  int64_t groups() const { return extentOf(groupAxes); }
  int64_t channels() const { return extentOf(channelAxes); }
  int64_t depth() const { return extentOf(summedAxes); }
  int64_t extentOf(const Axes& axes) const;
  /// The groups, and the innermost of the summed axes.
  Axes inputChannelAxes() const;

  /// Equal for layers whose matrices are, such as an embedding and the output layer that is tied to it.
  std::string matrixIdentity() const;
  /// As float32 [lines, depth].
  Tensor matrix() const;
  /// The line and the step of the sum that each element of the weights has.
  Index placeInMatrix() const;
  /// The line that each element of a product's result has.
  Expr lineOfResult() const;
};

/// In the order of the graph, whose contractions must be oriented.
std::vector<Layer> layersOf(const Graph& graph);

}  // namespace ingot
