#pragma once

#include "codegen/gpu/factor.hpp"
#include "codegen/matrix_product.hpp"

namespace ingot::kernel::gpu {

/// A convolution's left operand as the copy engine unfolds it, if that is an image whose channels come last and fill
/// whole lines of a tile.
std::optional<Factor::Strided> windowsOf(const Problem& problem, const MatrixProduct& product);

}  // namespace ingot::kernel::gpu
