#pragma once

#include "driver.hpp"

namespace ingot::runtime_v1::opencl {

class OpenClDevice : public GpuDevice {
 public:
  OpenClDevice(const ScheduleFile& schedule, const ingot_model_options& options);

  DeviceId id() const { return id_; }
  Context context() const { return context_.get(); }
  Program program() const { return program_.get(); }

  Address allocate(int64_t bytes, format::Storage storage, const void* contents) const override;
  void release(Address address) const noexcept override { Release()(static_cast<Buffer>(address.object)); }
  int64_t largestAllocation() const override { return largestAllocation_; }
  Address addressOf(const void* handle) const override { return {const_cast<void*>(handle), 0}; }
  bool holds(const void* handle, int64_t bytes) const override;
  std::unique_ptr<Queue> openQueue(const ingot_session_options& options) const override;

 private:
  void build(const std::string& text, const char* name) override;
  void requireExtensions() const;
  void requireKernelsFit() const;
  Address allocateImage(int64_t bytes, bool isHalf, const void* contents) const;

  DeviceId id_ = nullptr;
  Owned<Context> context_;
  Owned<Program> program_;
  std::string cacheFolder_;
  int64_t largestAllocation_ = 0;
};

}  // namespace ingot::runtime_v1::opencl
