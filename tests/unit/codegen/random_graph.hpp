#pragma once

#include <cstdint>
#include <random>
#include <vector>

#include "compiler/graph/ir.hpp"

namespace ingot::test {

/// Floats are multiples of 1/16 in [-1, 1], and integers are 0 or -1.
Tensor randomTensor(DType type, const std::vector<int64_t>& shape, std::mt19937_64& random);

enum class Repertoire : uint8_t {
  /// Float32 and quantised operations, in a straight line.
  Basic,
  /// Also branches, loops, sizes that depend on data, and the other element types.
  Wide,
  /// Layers that each take an image from the one before.
  Images,
};

/// A few operations, drawn from all that the generators treat differently, on shapes that are partly free.
Graph randomGraph(uint64_t seed, Repertoire repertoire = Repertoire::Basic);

/// Valid inputs for such a graph, at random sizes that include 0 and 1.
std::vector<Tensor> randomInputs(const Graph& graph, std::mt19937_64& random);

}  // namespace ingot::test
