#pragma once

#include "compiler/passes/passes.hpp"
#include "compiler/passes/state_growth.hpp"
#include "tools/driver/pipeline.hpp"

namespace ingot {

/// A model after the passes on its graph, and before fusion.
struct PreparedModel {
  std::vector<LayerRecord> layers;
  /// The general graph, and then those for special sizes.
  std::vector<Specialised> copies;
  std::vector<Growth> states;
  std::vector<Cache> caches;
};

PreparedModel prepareGraph(const Graph& imported, const CompileOptions& options);
/// `lowerGraph`, which also leaves the model as it was before fusion.
LoweredModel lowerGraph(const Graph& imported, const CompileOptions& options, PreparedModel& prepared);

/// A graph for the calls in which a condition holds.
struct GraphCopy {
  Expr condition;
  Graph graph;
  std::vector<Cache> caches;
};

/// The passes from fusion on, for a model without states or supplied kernels. The first copy is the general one.
LoweredModel lowerCopies(const std::vector<GraphCopy>& copies, const CompileOptions& options);

}  // namespace ingot
