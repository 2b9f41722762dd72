// Decision trees as a model lists them, and their form as an op::Forest.
#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

struct Trees {
  /// Numbered as TreeEnsemble has them.
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member, Leaf };

  struct Node {
    Test test = Test::Leaf;
    int64_t feature = 0;
    /// One, or the members of a set.
    std::vector<double> values;
    bool passesNan = false;
    size_t ifTrue = 0;
    size_t ifFalse = 0;
    /// Of a leaf, each after its target.
    std::vector<std::pair<int64_t, double>> weights;
  };

  std::vector<Node> nodes;
  std::vector<size_t> roots;
  int64_t targets = 1;
};

/// For [rows, features], gives [rows, targets] of type `total`: the weights of each row's leaves, combined.
Array walkTrees(const Trees& trees, const Array& x, ScalarOp combine, DType total);

}  // namespace ingot::frontend
