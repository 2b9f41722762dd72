#pragma once

#include "codegen/ir/writer.hpp"

namespace ingot::kernel {

// For float32 and float64, within a few units in the last place.
Val exponential(Val x);
/// As in a sigmoid. It costs less, since no result is tiny.
Val onePlusExponential(Val x);
Val logarithm(Val x);
Val power(Val base, Val exponent);
Val arcTangent(Val x);
/// These two give NaN from 2^128 on, where only float64 reaches.
Val sine(Val x);
Val cosine(Val x);

// For float32.
Val errorFunction(Val x);
/// With Exp2: within 1e-6 of that, which near 0 is far from its last place.
Val roughErrorFunction(Val x);
Val hyperbolicTangent(Val x);
/// To 1 unit in the last place, where `x` and the result are normal numbers.
Val reciprocal(Val x);

/// A cheaper exponential for values of at most 0. Results too small to be normal numbers are 0.
Val exponentialOfNonPositive(Val x);

}  // namespace ingot::kernel
