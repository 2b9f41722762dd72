// What a session needs of the processor that runs its kernels. Each target implements both classes.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <string>

#include "cancellation.hpp"
#include "machine.hpp"
#include "memory.hpp"
#include "schedule_file.hpp"
#include "sizes.hpp"

namespace ingot::runtime_v1 {

/// One session's work, done in order. Each request may be put off until `submit`, and be unfinished until `finish`.
class Queue {
 public:
  enum class Faults : uint8_t { Forget, Keep };

  virtual ~Queue() = default;

  /// `addresses` is indexed by buffer. No launch comes twice between submissions.
  virtual void launch(const format::Launch& launch, const Address* addresses, const Sizes& sizes) = 0;
  /// Within the device's memory, into it and out of it. `bytes` is positive.
  virtual void copy(Address from, Address to, int64_t bytes) = 0;
  virtual void write(const void* from, Address to, int64_t bytes) = 0;
  virtual void read(Address from, void* to, int64_t bytes) = 0;
  /// Says whether the device can do that for itself.
  virtual bool fillWithZeros(Address /*to*/, int64_t /*bytes*/) { return false; }

  virtual void submit() = 0;
  /// Waits, and fails if a kernel faulted.
  virtual void finish() = 0;
  /// After a failure: drops what was put off and waits for the rest. The next `finish` reports faults that are kept.
  virtual void abandon(Faults faults) noexcept = 0;
  /// Moves to the application's stream or queue, or with null to its own. Does not wait, yet never uses the old again.
  virtual void moveTo(void* queue) = 0;
  /// When it has finished: lets go of what it keeps only to be quick.
  virtual void releaseMemory() {}

  Cancellation& cancellation() { return cancellation_; }
  static int64_t nanosecondsNow();

  void setHook(ingot_launch_hook hook, void* context) {
    hook_ = hook;
    hookContext_ = context;
  }

 protected:
  bool isTimed() const { return hook_ != nullptr; }
  /// As starting now.
  static ingot_launch_event eventFor(const format::Launch& launch, const Sizes& sizes);
  void report(const ingot_launch_event& event) const {
    if (event.tasks > 0) hook_(hookContext_, &event);
  }

 private:
  ingot_launch_hook hook_ = nullptr;
  void* hookContext_ = nullptr;
  Cancellation cancellation_;
};

/// A processor and its memory, with one of a package's modules loaded. Any number of threads may share it.
class Device : public Memory {
 public:
  /// Of the package's target.
  static std::unique_ptr<Device> open(const ScheduleFile& schedule, const ingot_model_options& options);

  const ScheduleFile& schedule() const { return schedule_; }
  const ingot_device& description() const { return description_; }
  bool isHost() const { return description_.target == INGOT_CPU; }
  /// Whether it is a GPU of the process that this one was forked from. Any use of its driver might hang.
  bool isInherited() const { return !isHost() && generation_ != processGeneration(); }
  void requireNotInherited() const;
  uint32_t moduleNumber() const { return moduleNumber_; }
  const format::Module& module() const { return schedule_[schedule_.root().code.modules][moduleNumber_]; }
  Span<format::Launch> launches() const { return schedule_[module().launches]; }
  /// Fails with the message of a kernel's fault, unless the status, `launch << 32 | fault`, is 0.
  void requireNoFault(uint64_t status) const;

  virtual std::unique_ptr<Queue> openQueue(const ingot_session_options& options) const = 0;
  /// How many parts of a launch run at once, in a session of this many threads.
  virtual int32_t workersFor(int32_t threads) const { return threads; }
  virtual int64_t largestAllocation() const { return kMaxBytes; }
  /// Whether one launch may be given several parts of an allocation.
  virtual bool takesParts() const { return true; }
  virtual Address addressOf(const void* handle) const { return Address::of(handle); }
  /// Whether an application's buffer is in this device's memory and has room, as far as the driver can tell.
  virtual bool holds(const void* handle, int64_t bytes) const = 0;

 protected:
  explicit Device(const ScheduleFile& schedule) : schedule_(schedule) {}
  void describe(uint32_t module, std::string name, int32_t number = 0, void* context = nullptr);
  void requireOwnKernels(const ingot_kernel_table& table, bool isLinked) const;

 private:
  const ScheduleFile& schedule_;
  uint32_t generation_ = processGeneration();
  uint32_t moduleNumber_ = 0;
  std::string name_;
  ingot_device description_{};
};

/// Each gives a new Device. Those for GPUs only fail, unless the program links their libraries. To take one from its
/// archive, a linker is asked for its anchor.
using Opener = Device*(const ScheduleFile& schedule, const ingot_model_options& options);
extern "C" {
Opener ingot_runtime_v1_cpu, ingot_runtime_v1_opencl, ingot_runtime_v1_cuda, ingot_runtime_v1_webgpu;
extern const char ingot_runtime_v1_opencl_anchor, ingot_runtime_v1_cuda_anchor, ingot_runtime_v1_webgpu_anchor;
}

}  // namespace ingot::runtime_v1
