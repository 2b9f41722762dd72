// Which kernels a group gets where its sizes are free, and which of them a call takes.
#pragma once

#include <map>

#include "codegen/decision.hpp"

namespace ingot::kernel {

struct Variant {
  /// Of no two variants does it hold together, and always of one.
  Expr pickedWhen = 1;
  /// The sizes to decide it at.
  Sizes sizes;
};

/// The sizes of a group that its kernel's choices may depend on, as far as they are free.
Exprs measuresOf(const Problem& problem);

/// As `decide`, but with as many of `leader`'s first choices as it takes to pack the constants as that one does.
Decision decideBeside(const Decision& leader, const Sizes& sizes, const Chooser& chooser);
/// As `decide` for another target, whose products read the panels of `leader`'s weights.
Decision decideFallback(const Decision& leader, const Sizes& sizes, const Target& target, const Chooser& chooser);

/// Divides a graph's likely sizes among a few variants for each of its groups, so that the cost model's time is least.
class VariantPlanner {
 public:
  /// The most usual sizes come first.
  explicit VariantPlanner(std::vector<Sizes> likely) : likely_(std::move(likely)) {}

  const Sizes& usualSizes() const { return likely_.front(); }
  /// `usual` is the group's decision at those, by this chooser. The first variant serves them.
  const std::vector<Variant>& variantsOf(const Decision& usual, const Chooser& chooser);

 private:
  std::vector<Sizes> likely_;
  /// Layers that are alike are planned once.
  std::map<std::string, std::vector<Variant>> planned_;
};

}  // namespace ingot::kernel
