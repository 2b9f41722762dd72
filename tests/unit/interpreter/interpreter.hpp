#pragma once

#include "tools/driver/pipeline.hpp"

namespace ingot::test {

/// How often each kind of instruction ran, for any number of threads at once.
using Census = std::map<kernel::Op, int64_t>;

/// Runs a GPU model without a GPU, with the kernels for one of its processors. The inputs' shapes must decide
/// every size and branch.
std::vector<Tensor> interpret(const LoweredModel& model, size_t processor, const std::vector<Tensor>& inputs,
                              Census* census = nullptr);

}  // namespace ingot::test
