#pragma once

#include "compiler/graph/ir.hpp"
#include "tools/driver/decoding/step_sizes.hpp"

namespace ingot::decoding {

/// Puts each row's next token in the place of a step's first output, which is the logits of one row or of several.
Graph withSampling(const Graph& step, const StepSizes& sizes);

}  // namespace ingot::decoding
