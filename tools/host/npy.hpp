// NumPy's .npy files.
#pragma once

#include <string>
#include <string_view>

#include "compiler/graph/tensor.hpp"

namespace ingot {

/// Takes either byte order, and row-major or column-major elements.
Tensor decodeNpy(std::string_view contents);
std::string encodeNpy(const Tensor& tensor);

}  // namespace ingot
