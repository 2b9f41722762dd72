// The graph's scalar functions in kernel IR, written once for every target. `applyScalar` is their definition.
#pragma once

#include "codegen/ir/writer.hpp"

namespace ingot::kernel {

Val apply(ScalarOp function, const Vals& operands, DType result);
inline Val apply(ScalarOp function, Val a, Val b) { return apply(function, {a, b}, a.type().element); }
/// Faster, for a float32 result that is about to be rounded to 16 bits.
Val approximate(ScalarOp function, const Vals& operands, DType result);

inline Val anyNan(Val a) { return any(!equal(a, a)); }
inline Val anyNotFinite(Val a) { return anyNan(a * 0); }

/// Round of Div.
Val roundedQuotient(Val x, double divisor);
/// That plus a byte's zero point, cast to uint8.
Val quantisedToByte(Val x, double divisor, int zero);

/// Converts to the type that a buffer holds. A 16-bit float saturates.
Val narrow(Val x, DType type);

/// Combines the lanes of a vector into a scalar.
Val reduceLanes(Val vector, const std::function<Val(Val, Val)>& combine);
/// Lane k combines the lanes of vector k, of as many vectors as each has lanes.
Val reduceEach(Vals vectors, const std::function<Val(Val, Val)>& combine);
/// Transposes as many vectors as each has lanes.
Vals transposed(Vals rows);
/// The first lane of each of two or more vectors, then the second of each, and so on, in as many vectors.
Vals woven(const Vals& strands);

}  // namespace ingot::kernel
