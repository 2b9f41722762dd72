#pragma once

#include <vector>

#include "frontend_onnx/model_source.hpp"

namespace ingot {

/// Stands for all that a compile's result depends on: the model with its external data, the flags, this build of the
/// compiler and this processor. Files that the flags name are not read.
std::string cacheKeyOf(const ModelSource& model, const std::vector<std::string>& flags);

}  // namespace ingot
