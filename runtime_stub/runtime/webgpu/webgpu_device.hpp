#pragma once

#include <mutex>

#include "../gpu/common.hpp"
#include "gpu.hpp"

namespace ingot::runtime_v1::webgpu {

/// What an Address's object is.
struct Buffer {
  Buffer(Gpu& gpu, int64_t size, Usage usage = Usage::Storage);

  Owned object;
  uint32_t bytes;
  /// No other buffer of the process has had it.
  uint64_t serial;

  Binding whole() const { return {object.get(), 0, bytes}; }
};

/// See `printWgsl` for how a module lists them, and what each letter means.
struct Shader {
  std::string_view text;
  std::string_view uses;
  Owned pipeline;

  /// Whether a buffer that is so used reaches the kernel as a copy.
  static bool isSpilled(char use) { return use != 'r' && use != 'w'; }
  static bool isWritten(char use) { return use == 'w' || use == 'o'; }
};

/// WebGPU does not let one launch read a part of a buffer and write another, so each tensor has a whole one.
class WebGpuDevice : public GpuDevice {
 public:
  WebGpuDevice(const ScheduleFile& schedule, const ingot_model_options& options);

  Gpu& gpu() const { return gpu_; }
  /// With its pipeline, which is built when it is first wanted: most variants never are.
  const Shader& shaderOf(const format::Launch& launch) const;
  /// Moves bytes at any offsets. Its uniform has those and the length.
  Handle copier() const;

  Address allocate(int64_t bytes, format::Storage storage, const void* contents) const override;
  void release(Address address) const noexcept override { delete static_cast<Buffer*>(address.object); }
  int64_t largestAllocation() const override { return gpu_.abilities.largestBuffer; }
  bool takesParts() const override { return false; }
  Address addressOf(const void* handle) const override { return {const_cast<void*>(handle), 0}; }
  bool holds(const void* handle, int64_t bytes) const override {
    return static_cast<const Buffer*>(handle)->bytes >= bytes;
  }
  std::unique_ptr<Queue> openQueue(const ingot_session_options& options) const override;

 private:
  void build(const std::string& text, const char* name) override;

  Gpu& gpu_;
  std::string text_;
  std::string prelude_;
  mutable std::mutex mutex_;
  mutable std::vector<Shader> shaders_;
  mutable Owned copier_;
};

}  // namespace ingot::runtime_v1::webgpu
