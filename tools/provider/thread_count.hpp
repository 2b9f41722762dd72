#pragma once

#include <mutex>

#include "tools/provider/ort.hpp"

namespace ingot::provider {

/// How many threads a session of ONNX Runtime lends to a node. It does not say, so they are counted in the first call.
class ThreadCount {
 public:
  /// A number other than 0 is taken on trust.
  explicit ThreadCount(int given) : count_(given) {}

  int in(const Ort::KernelContext& context);

 private:
  std::once_flag counted_;
  int count_;
};

}  // namespace ingot::provider
