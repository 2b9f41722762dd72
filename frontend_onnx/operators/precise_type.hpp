#pragma once

#include "frontend_onnx/call.hpp"
#include "frontend_onnx/scope.hpp"

namespace ingot::frontend {

/// For steps that gain from more digits than `given` has: float64, unless the device may lack it and float32 holds
/// every value of `given`.
inline DType preciseType(const Call& call, DType given) {
  const bool fitsSingle = given == DType::F32 || byteSize(given) < 4;
  return call.scope().import().avoidsDoubles && fitsSingle ? DType::F32 : DType::F64;
}

}  // namespace ingot::frontend
