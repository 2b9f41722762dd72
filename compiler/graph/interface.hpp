#pragma once

#include <map>
#include <string>
#include <variant>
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

/// What a model's file says about itself.
struct ModelMetadata {
  std::string producerName;
  std::string graphName;
  std::string domain;
  std::string description;
  std::string graphDescription;
  int64_t version = 0;
  std::map<std::string, std::string> properties;
  /// Of those inputs and outputs that declare one: sizes and names, of which an empty one says nothing.
  std::map<std::string, std::vector<std::variant<int64_t, std::string>>> shapes;
  /// Where its external data is, from its folder.
  std::vector<std::string> dataFiles;
  /// The inputs whose initializers a caller may replace, with the numbers of their element types.
  std::map<std::string, int64_t> overridable;
  /// By node: its operator.
  std::map<std::string, std::string> operators;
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
  ModelMetadata metadata;
};

}  // namespace ingot
