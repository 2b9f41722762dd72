#pragma once

#include "transfers.hpp"

namespace ingot::runtime_v1::webgpu {

/// Each launch has a bind group and a uniform of its own, which stay from call to call.
class WebGpuQueue : public Queue {
 public:
  explicit WebGpuQueue(const WebGpuDevice& device);

  void launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) override;
  void copy(Address from, Address to, int64_t bytes) override;
  void write(const void* from, Address to, int64_t bytes) override;
  void read(Address from, void* to, int64_t bytes) override;
  bool fillWithZeros(Address to, int64_t bytes) override;
  void submit() override { transfers_.submit(); }
  void finish() override;
  void abandon(Faults faults) noexcept override;
  void moveTo(void* queue) override;
  void releaseMemory() override;

 private:
  struct KernelCall {
    /// Its part of the uniforms, and what is there.
    Binding uniform;
    std::vector<int64_t> numbers;
    /// Of the buffers that the group was made for.
    std::vector<uint64_t> serials;
    Owned group;
    /// What the kernel reads in place of those that it writes too, and of those that are not there.
    std::vector<std::unique_ptr<Buffer>> standIns;
    std::optional<Buffer> spill;
    std::vector<uint32_t> spillOffsets;
  };

  void bind(KernelCall& call, const Shader& shader, bool mayFault);
  void copyIn(const KernelCall& call, const Shader& shader, bool isNew);
  void copyOut(const KernelCall& call, const Shader& shader);

  const WebGpuDevice& device_;
  Gpu& gpu_;
  Transfers transfers_;
  /// By launch.
  std::vector<KernelCall> calls_;
  std::optional<Buffer> uniforms_;
  Buffer status_;
  bool isBusy_ = false;
  /// Whether the status may hold a fault that is no longer to be reported.
  bool isStatusStale_ = false;
  // Of the launch at hand.
  std::vector<const Buffer*> buffers_;
  std::vector<int64_t> numbers_;
};

}  // namespace ingot::runtime_v1::webgpu
