#pragma once

#include "tools/driver/pipeline.hpp"

namespace ingot {

/// Of attention, of what passes from layer to layer, and of the layers that have no type of their own.
Precision precisionBetweenLayers(const CompileOptions& options);

/// Gives each layer the form that the flags and the plan ask for, and records it.
Graph lowerLayers(const Graph& graph, const CompileOptions& options, std::vector<LayerRecord>& records);

}  // namespace ingot
