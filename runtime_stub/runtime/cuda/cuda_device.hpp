#pragma once

#include "driver.hpp"

namespace ingot::runtime_v1::cuda {

class CudaDevice : public GpuDevice {
 public:
  CudaDevice(const ScheduleFile& schedule, const ingot_model_options& options);

  ContextHandle context() const { return static_cast<ContextHandle>(description().context); }
  Function functionOf(const format::Launch& launch) const { return functions_[launch.number]; }
  /// Whether a kernel may start before the one ahead of it ends: each then waits, itself, for its inputs.
  bool overlapsLaunches() const { return overlapsLaunches_; }

  Address allocate(int64_t bytes, format::Storage storage, const void* contents) const override;
  void release(Address address) const noexcept override;
  bool holds(const void* handle, int64_t bytes) const override;
  std::unique_ptr<Queue> openQueue(const ingot_session_options& options) const override;
  int32_t workersFor(int32_t /*threads*/) const override { return multiprocessors_; }

 private:
  void build(const std::string& text, const char* name) override;
  void findFunctions();

  Owned<Module> loaded_;
  std::vector<Function> functions_;
  int32_t multiprocessors_ = 0;
  bool overlapsLaunches_ = false;
};

}  // namespace ingot::runtime_v1::cuda
