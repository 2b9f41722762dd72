#pragma once

#include "frontend_onnx/call.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {

/// For steps that gain from more digits than `given` has: float64, unless the device may lack it and the model has
/// none.
inline DType preciseType(const Call& call, DType given) {
  return call.scope().import().avoidsDoubles && given != DType::F64 ? DType::F32 : DType::F64;
}

}  // namespace ingot::frontend
