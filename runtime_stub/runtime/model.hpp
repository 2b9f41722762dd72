#pragma once

#include <ingot/ingot.h>

#include <vector>

#include "cpu_kernels.hpp"
#include "package_file.hpp"
#include "schedule_file.hpp"

namespace ingot::runtime_v1 {

/// A loaded package, whose files belong together and whose code runs on this machine.
class Model {
 public:
  explicit Model(const ingot_model_options& options);

  const ScheduleFile& schedule() const { return schedule_; }
  const std::byte* weights() const { return weights_.data(); }
  KernelFunction kernel(uint32_t number) const { return kernels_[number]; }
  const std::vector<ingot_port>& inputs() const { return inputs_; }
  const std::vector<ingot_port>& outputs() const { return outputs_; }

 private:
  void checkWeights() const;
  std::vector<ingot_port> describe(format::List<format::Port> ports) const;

  ScheduleFile schedule_;
  CpuKernels kernels_;
  PackageFile weights_;
  std::vector<ingot_port> inputs_;
  std::vector<ingot_port> outputs_;
};

}  // namespace ingot::runtime_v1
