#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

Array tanhGelu(const Array& x);
/// x * sigmoid(alpha * x).
Array swish(const Array& x, double alpha);

}  // namespace ingot::frontend
