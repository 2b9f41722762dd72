#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot {

/// The metrics that add up from kernels to the whole model.
struct Totals {
  double seconds = 0;
  double flops = 0;
  double bytes = 0;
  /// What the roofline allows, kernel by kernel.
  double floorSeconds = 0;

  Totals& operator+=(const Totals& other);
};

/// A part of a model, as the slashes in its nodes' names mark it out. Its leaves are launches.
struct Branch {
  std::string name;
  Totals totals;
  std::optional<size_t> launch;
  /// In the order that they first run.
  std::vector<Branch> children;

  void add(std::string_view path, size_t number, const Totals& amounts);
  /// Joins each branch below it that has one child with that child.
  void shorten();
};

}  // namespace ingot
