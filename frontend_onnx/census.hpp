#pragma once

#include "frontend_onnx/importer.hpp"
#include "frontend_onnx/model.hpp"

namespace ingot::frontend {

/// The newest version of the standard operator set whose meanings the lowerings follow.
inline constexpr int64_t kNewestOpset = 27;
/// The most nodes that a model may have once its functions are expanded.
inline constexpr int64_t kMaxNodes = 1'000'000;

/// The operators that the outputs need and Ingot lacks, the most used first. Refuses a model past the limits above.
std::vector<UnsupportedOperator> unsupportedOperatorsOf(const Model& model);

}  // namespace ingot::frontend
