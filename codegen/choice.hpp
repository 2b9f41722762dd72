#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ingot {

/// An option as a generator met it. What is legal may depend on the options before it.
struct Choice {
  std::string option;
  int64_t value = 0;
  std::vector<int64_t> legal;
};

namespace kernel {

/// The width of the panels of a product's weights, where tiles of any size can read them. 0 stands for the tile's.
inline constexpr const char* kPanelOption = "panel";
/// Whether float32 is multiplied in bfloat16 parts.
inline constexpr const char* kSplitOption = "split";

/// Settles one of a generator's options, given the cost model's choice and every value that gives the same result.
using Chooser = std::function<int64_t(const std::string& option, int64_t preferred, const std::vector<int64_t>& legal)>;

}  // namespace kernel
}  // namespace ingot
