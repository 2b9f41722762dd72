#pragma once

#include "compiler/graph/queries.hpp"

namespace ingot {

/// What the factors of float32 products may be rounded to. Int8 is a choice for each layer, which `applyForms` makes.
enum class Precision : uint8_t { Full, Tf32, F16, Bf16, Int8 };

/// The 16-bit float that it stands for, if any.
std::optional<DType> halfTypeOf(Precision precision);
double largestFinite(DType half);
/// Whether it follows from encoded constants alone.
bool isEncoded(Value value);
/// Whether it is that, a widening, or bytes that are widened, and shifted and scaled by what `isFixed` accepts.
bool isDecoding(Value value, bool (*isFixed)(Value));

}  // namespace ingot
