#pragma once

#include <map>
#include <mutex>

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
  /// Whether each finite element of these float32 weights is 0, or between these two in size.
  bool areModerate(Value weights) const;
  static constexpr float kLeastModerate = 0x1p-62F;
  static constexpr float kMostModerate = 0x1p24F;

 private:
  /// Few targets ask, so it is worked out when one does.
  struct Moderation {
    std::once_flag once;
    bool holds = false;
  };

  struct Scanned {
    /// Kept so that no other constant comes to have its address.
    Tensor tensor;
    std::vector<DType> halves;
    std::shared_ptr<Moderation> moderation = std::make_shared<Moderation>();
  };

  bool holds(DType half, Value value) const;

  /// By the address and size of a constant's elements, which copies of a graph share.
  std::map<std::pair<const std::byte*, size_t>, Scanned> scanned_;
};

}  // namespace ingot
