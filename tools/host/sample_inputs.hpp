#pragma once

#include <map>
#include <optional>

#include "tools/host/package_session.hpp"

namespace ingot {

/// A size for each of some named dimensions.
using DimensionSizes = std::map<std::string, int64_t>;

/// Fills the gaps in `given`, which has an entry for each input, with seeded tensors that the model accepts.
///
/// A dimension takes its size from a given tensor, from `sizes`, or else from the manifest's example, adjusted to pass
/// the model's checks. Floats are normal, indices stay inside their table, bytes and booleans are uniform, and other
/// integers, which may be masks, counts or divisors, are 1.
std::vector<Tensor> completeInputs(PackageSession& session, const std::vector<std::optional<Tensor>>& given,
                                   DimensionSizes sizes, uint64_t seed);

/// The sizes that these inputs give to the model's dimensions.
DimensionSizes sizesIn(const Manifest& manifest, const std::vector<std::optional<Tensor>>& inputs);

}  // namespace ingot
