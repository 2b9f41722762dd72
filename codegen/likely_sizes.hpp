#pragma once

#include <map>

#include "codegen/sizes.hpp"
#include "compiler/graph/ir.hpp"

namespace ingot::kernel {

/// By the name of a symbol.
using SizeHints = std::map<std::string, std::vector<int64_t>>;

/// The sizes at which a graph is likely to be called, the most usual first. A symbol without a hint takes those of its
/// role: a batch, a side of an image, or a length.
std::vector<Sizes> likelySizesOf(const Graph& graph, const SizeHints& hints);

}  // namespace ingot::kernel
