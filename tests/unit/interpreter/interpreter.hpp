#pragma once

#include "tools/driver/pipeline.hpp"

namespace ingot::test {

/// Runs a GPU model without a GPU, with the kernels for one of its processors. The schedule must have no control flow.
std::vector<Tensor> interpret(const LoweredModel& model, size_t processor, const std::vector<Tensor>& inputs);

}  // namespace ingot::test
