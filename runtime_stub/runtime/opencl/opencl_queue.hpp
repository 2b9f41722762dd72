#pragma once

#include <optional>
#include <vector>

#include "opencl_device.hpp"

namespace ingot::runtime_v1::opencl {

/// Each launch has a kernel object of its own, which keeps its arguments from call to call.
class OpenClQueue : public Queue {
 public:
  explicit OpenClQueue(const OpenClDevice& device);

  void launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) override;
  void copy(Address from, Address to, int64_t bytes) override;
  void write(const void* from, Address to, int64_t bytes) override;
  void read(Address from, void* to, int64_t bytes) override;
  void submit() override;
  void finish() override;
  void abandon(Faults faults) noexcept override;
  void moveTo(void* queue) override;
  void releaseMemory() override;

 private:
  struct Argument {
    std::optional<int64_t> bits;
    /// Held so that no new object can come to have the same handle, and pass for this one.
    Owned<Buffer> buffer;
  };
  struct KernelCall {
    Owned<Kernel> kernel;
    std::vector<Argument> arguments;
    /// Whether its offsets and scalars are too many for arguments, and those that its memory object for them holds.
    bool listsNumbers = false;
    std::vector<int64_t> numbers;

    void set(uint32_t position, int64_t number);
    void set(uint32_t position, Buffer buffer);
  };

  CommandQueue busyQueue();
  CommandQueue queueFor(void* given);
  void runTimed(ingot_launch_event described, Kernel kernel, size_t allThreads, size_t threads);

  const OpenClDevice& device_;
  Owned<CommandQueue> ownQueue_;
  Owned<CommandQueue> timedQueue_;
  /// Once it has been asked for.
  std::shared_ptr<std::remove_pointer_t<CommandQueue>> sharedQueue_;
  CommandQueue queue_;
  /// The end of the work in the queue that it left, until this one has been told to wait for that.
  Owned<Event> handover_;
  bool isBusy_ = false;
  bool mayHaveFaulted_ = false;
  Owned<Buffer> status_;
  /// By launch.
  std::vector<KernelCall> calls_;
  std::vector<int64_t> numbers_;
};

}  // namespace ingot::runtime_v1::opencl
