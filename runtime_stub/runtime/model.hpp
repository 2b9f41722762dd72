#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <string>
#include <vector>

#include "kernel.hpp"
#include "memory.hpp"
#include "schedule_file.hpp"

namespace ingot::runtime_v1 {

/// A loaded package, whose files belong together and whose code runs on this machine.
class Model {
 public:
  /// Without `linkedKernels` it opens the package's shared object.
  Model(const std::string& folder, const ingot_kernel_table* linkedKernels);

  const ScheduleFile& schedule() const { return schedule_; }
  const std::byte* weights() const { return weights_.data(); }
  KernelFunction kernel(uint32_t number) const { return kernels_[number]; }
  const std::vector<ingot_port>& inputs() const { return inputs_; }
  const std::vector<ingot_port>& outputs() const { return outputs_; }

 private:
  void checkMachine(const char* folder) const;
  void checkWeights() const;
  const ingot_kernel_table* openKernels(const std::string& folder);
  std::vector<ingot_port> describe(format::List<format::Port> ports) const;

  ScheduleFile schedule_;
  MappedFile weights_;
  std::unique_ptr<void, int (*)(void*)> library_;
  const KernelFunction* kernels_ = nullptr;
  std::vector<ingot_port> inputs_;
  std::vector<ingot_port> outputs_;
};

}  // namespace ingot::runtime_v1
