// Finds a softmax among the maps and reduces that it is written as.
#pragma once

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Whether `spread` is `source` reduced along its last axis and broadcast back.
bool isRowReduction(Value spread, ScalarOp combine, Value source);

/// What it is the softmax of, along the last axis.
std::optional<Value> softmaxInput(Value weights);

}  // namespace ingot
