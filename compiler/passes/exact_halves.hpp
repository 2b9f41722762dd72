#pragma once

#include <map>

#include "compiler/graph/ir.hpp"

namespace ingot {

/// Knows which float32 constants a 16-bit float holds exactly. Telling takes a pass over all their elements, so the
/// factors of a graph's products are scanned once, for it and for its copies.
class ExactHalves {
 public:
  ExactHalves() = default;
  explicit ExactHalves(const Graph& graph);

  /// A 16-bit float that holds every element of these float32 values: each was widened from it, or is a constant.
  std::optional<DType> typeOf(const Values& values) const;

 private:
  struct Scanned {
    /// Kept so that no other constant comes to have its address.
    Tensor tensor;
    std::vector<DType> halves;
  };

  bool holds(DType half, Value value) const;

  /// By the address and size of a constant's elements, which copies of a graph share.
  std::map<std::pair<const std::byte*, size_t>, Scanned> scanned_;
};

}  // namespace ingot
