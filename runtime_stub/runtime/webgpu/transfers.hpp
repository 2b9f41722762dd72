#pragma once

#include <optional>

#include "webgpu_device.hpp"

namespace ingot::runtime_v1::webgpu {

/// A session's commands until they are submitted, with copies of any length at any offset. WebGPU's own move whole
/// words, between different buffers.
class Transfers {
 public:
  explicit Transfers(const WebGpuDevice& device) : device_(device), gpu_(device.gpu()) {}

  void add(const Command& command) { commands_.push_back(command); }
  void submit();
  /// Waits for all that has been submitted, and delivers what was read. Something must have been.
  void await();
  void forget();
  void releaseMemory();

  void copy(const Buffer& from, uint32_t fromOffset, const Buffer& to, uint32_t toOffset, uint32_t bytes);
  void write(const void* from, const Buffer& to, uint32_t offset, uint32_t bytes);
  void read(const Buffer& from, uint32_t offset, void* to, uint32_t bytes);

 private:
  /// With room for this much, and for no command that is still to be submitted.
  const Buffer& stopover(uint32_t bytes);
  void copyByKernel(const Buffer& from, uint32_t fromOffset, const Buffer& to, uint32_t toOffset, uint32_t bytes);

  const WebGpuDevice& device_;
  Gpu& gpu_;
  std::vector<Command> commands_;
  std::optional<Buffer> stopover_;
  std::optional<Buffer> span_;
  std::optional<Buffer> readback_;
  std::vector<Piece> pieces_;
  uint32_t readBytes_ = 0;
};

}  // namespace ingot::runtime_v1::webgpu
