// What samples say about the input of each layer.
#pragma once

#include "tools/cli/samples.hpp"

namespace ingot::cli {

/// The `range` and the `means` of each product for which the samples can tell them. It runs the float32 model on this
/// machine's processor.
LayerForms calibrate(const Graph& imported, const CompileOptions& options, const std::vector<Sample>& samples);

}  // namespace ingot::cli
