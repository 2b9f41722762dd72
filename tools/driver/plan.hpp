#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/precision/forms.hpp"

namespace ingot {

/// Values for some of a kernel's options. The cost model settles the rest.
using Settings = std::map<std::string, int64_t>;

/// Settings for launches, by their ids.
struct Plan {
  /// Which of the package's modules it is for.
  size_t module = 0;
  std::map<std::string, Settings> kernels;
  LayerForms layers;
  /// Plans of format 1 name the kernels of a compiler that lacked some passes, so those passes are left out for them.
  bool keepsFirstKernels = false;
};

/// An option as a generator met it. What is legal may depend on the options before it.
struct Choice {
  std::string option;
  int64_t value = 0;
  std::vector<int64_t> legal;
};

}  // namespace ingot
