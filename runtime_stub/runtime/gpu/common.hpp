// What the devices for OpenCL, CUDA and WebGPU share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "../device.hpp"
#include "../platform.hpp"

namespace ingot::runtime_v1 {

/// A driver, which stays open for as long as the process runs.
class DriverLibrary {
 public:
  /// Opens the first of `files` that there is.
  DriverLibrary(const char* title, std::initializer_list<const char*> files);

  /// Null if it has none.
  void* find(const char* symbol) const;
  void* require(const char* symbol) const;

 private:
  const char* title_;
  platform::Library library_;
};

/// The position in `names` that `wanted`, a number or a part of a name, stands for. Null stands for the first.
size_t chooseDevice(const char* title, const std::vector<std::string>& names, const char* wanted);

/// A device that builds its kernels from text, and runs them as grids of work-groups.
class GpuDevice : public Device {
 public:
  static std::string nameOf(const format::Launch& launch) { return "kernel_" + std::to_string(launch.kernel); }
  int64_t scratchBytesOf(const format::Launch& launch) const {
    return schedule()[schedule().root().program][launch.scratchBytes].constant;
  }
  /// How many work-groups it has at these sizes.
  static uint32_t gridOf(const format::Launch& launch, const Sizes& sizes);

 protected:
  using Device::Device;

  void requireWorkGroupsFit(int64_t mostThreads, int64_t mostScratchBytes) const;
  /// Hands the module's text to `build`, with a name for messages.
  void loadModule(const ingot_model_options& options);
  virtual void build(const std::string& text, const char* name) = 0;
};

}  // namespace ingot::runtime_v1
