#pragma once

#include "compiler/precision/forms.hpp"
#include "compiler/precision/layers.hpp"

namespace ingot {

/// Whether its sums of products of bytes always fit an int32.
bool sumsBytesExactly(const Layer& layer);

/// What each layer becomes, given the flags for the whole model and a plan's entries. A flag passes over a layer that
/// cannot take it, and an entry that cannot be followed is an error.
///
/// The result has the lossy layers only, and their lossy choices only. A compute type that the whole model has by
/// `lowerPrecision` is not among those. That type is `between`.
LayerForms settleForms(const std::vector<Layer>& layers, const LayerForm& flags, const LayerForms& entries,
                       Precision between);

/// Under --compute bf16: has each layer that multiplies many rows of a float32 input round them, since no kernel before
/// it does. A CPU's instructions want both factors in memory.
void roundWideInputs(const std::vector<Layer>& layers, LayerForms& settled);

}  // namespace ingot
