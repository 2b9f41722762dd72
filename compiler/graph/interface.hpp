#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/graph/tensor.hpp"
#include "compiler/sym/expr.hpp"

namespace ingot {

/// Names that go with an output, since kernels know only numbers.
struct Labels {
  /// Numbered as in the C API.
  enum class Role : uint8_t {
    /// Each element is the position of one.
    Elements = 1,
    /// Each row is a map, whose keys these are.
    StringKeys,
    IntegerKeys,
  };

  Role role = Role::Elements;
  std::vector<std::string> names;

  bool operator==(const Labels&) const = default;
};

/// What callers know of a model's inputs and outputs beyond their types, by name. No pass looks at it.
struct Interface {
  /// For the inputs that a call may leave out.
  std::map<std::string, Tensor> defaults;
  /// Inputs that the model lists, and that were compiled as their initializers.
  std::vector<std::string> fixedInputs;
  std::map<std::string, Labels> labels;
  /// For an output whose rank differs between calls. It has the last so many of its axes, and the others are 1.
  std::map<std::string, Expr> ranks;
};

}  // namespace ingot
