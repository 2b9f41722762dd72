#pragma once

#include <filesystem>
#include <functional>

#include "compiler/graph/tensor.hpp"

namespace ingot {

/// Visits the tensors that a model keeps in other files, as far as they can be read.
void forEachExternalTensor(const std::filesystem::path& model, const std::function<void(const Tensor&)>& visit);

}  // namespace ingot
