#pragma once

#include <ingot/ingot.h>

#include <memory>

#include "kernel.hpp"
#include "schedule_file.hpp"

namespace ingot::runtime_v1 {

/// A package's machine code, which belongs with its schedule and runs on this processor.
class CpuKernels {
 public:
  CpuKernels(const ScheduleFile& schedule, const ingot_model_options& options);

  KernelFunction operator[](uint32_t number) const { return functions_[number]; }

 private:
  const ingot_kernel_table* openSharedObject(const ScheduleFile& schedule, const char* folder);

  std::unique_ptr<void, int (*)(void*)> library_;
  const KernelFunction* functions_ = nullptr;
};

}  // namespace ingot::runtime_v1
