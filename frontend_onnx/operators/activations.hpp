#pragma once

#include "frontend_onnx/array.hpp"

namespace ingot::frontend {

Array tanhGelu(const Array& x);
/// x * sigmoid(alpha * x).
Array swish(const Array& x, double alpha);

/// Hands out listed numbers to the functions that take one.
class Coefficients {
 public:
  explicit Coefficients(std::vector<float> listed) : listed_(std::move(listed)) {}
  double next(double fallback) { return used_ < listed_.size() ? listed_[used_++] : fallback; }

 private:
  std::vector<float> listed_;
  size_t used_ = 0;
};

using Activation = std::function<Array(const Array&)>;

/// One that an attribute names, in any case. It takes its first number before its second, so one list may give both.
Activation activationNamed(std::string name, Coefficients& alphas, Coefficients& betas);

}  // namespace ingot::frontend
