#include "device.hpp"

#include <chrono>

#include "failure.hpp"
#include "kernel.hpp"

namespace ingot::runtime_v1 {
namespace {

[[noreturn]] void refuseAfterFork() {
  fail(INGOT_DEVICE_FAILURE,
       "a GPU's driver does not survive a fork; fork before loading any model for it, or start a new program");
}

[[noreturn]] void refuseUnlinked(const ScheduleFile& schedule, const char* device) {
  fail(INGOT_UNSUPPORTED_MACHINE, "%s is for a GPU, and this program does not link ingot_runtime_v1_%s",
       schedule.path(), device);
}

}  // namespace

INGOT_REPLACEABLE(Device*, ingot_runtime_v1_opencl)(const ScheduleFile& schedule, const ingot_model_options&) {
  refuseUnlinked(schedule, "opencl");
}
INGOT_REPLACEABLE(Device*, ingot_runtime_v1_cuda)(const ScheduleFile& schedule, const ingot_model_options&) {
  refuseUnlinked(schedule, "cuda");
}
INGOT_REPLACEABLE(Device*, ingot_runtime_v1_webgpu)(const ScheduleFile& schedule, const ingot_model_options&) {
  refuseUnlinked(schedule, "webgpu");
}

int64_t Queue::nanosecondsNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ingot_launch_event Queue::eventFor(const format::Launch& launch, const Sizes& sizes) {
  return {sizeof(ingot_launch_event),
          launch.number,
          nanosecondsNow(),
          0,
          sizes[launch.flops],
          sizes[launch.bytes],
          sizes[launch.tasks],
          sizes[launch.scratchBytes],
          static_cast<int32_t>(launch.threads),
          0};
}

std::unique_ptr<Device> Device::open(const ScheduleFile& schedule, const ingot_model_options& options) {
  const int32_t target = schedule.root().code.target;
  Opener* const openers[] = {ingot_runtime_v1_cpu, ingot_runtime_v1_opencl, ingot_runtime_v1_cuda,
                             ingot_runtime_v1_webgpu};
  if (options.context != nullptr && target != INGOT_OPENCL) {
    fail(INGOT_INVALID_ARGUMENT, "only a package for OpenCL takes a context");
  }
  if (target != INGOT_CPU) {
    static std::atomic<uint32_t> startedIn[std::size(openers)];
    uint32_t first = 0;
    startedIn[target].compare_exchange_strong(first, processGeneration());
    if (first != 0 && first != processGeneration()) refuseAfterFork();
  }
  return std::unique_ptr<Device>(openers[target](schedule, options));
}

void Device::requireNotInherited() const {
  if (isInherited()) refuseAfterFork();
}

void Device::describe(uint32_t module, std::string name, int32_t number, void* context) {
  moduleNumber_ = module;
  name_ = std::move(name);
  description_ = {sizeof description_, schedule_.root().code.target,   number,
                  name_.c_str(),       schedule_[this->module().name], context};
}

void Device::requireOwnKernels(const ingot_kernel_table& table, bool isLinked) const {
  if (table.fingerprint == schedule_.root().code.fingerprint) return;
  fail(INGOT_BAD_PACKAGE, "%s and the kernels %s come from different compiles", schedule_.path(),
       isLinked ? "linked into this program" : "beside it");
}

void Device::requireNoFault(uint64_t status) const {
  if (status == 0) return;
  const auto launch = static_cast<uint32_t>(status >> 32);
  const auto fault = static_cast<uint32_t>(status);
  if (launch >= launches().count || fault - 1 >= launches()[launch].faults.count) {
    fail(INGOT_BAD_PACKAGE, "launch %u gave the unknown status %u", launch, fault);
  }
  fail(INGOT_BAD_INPUT, "%s", schedule_[schedule_[launches()[launch].faults][fault - 1]]);
}

}  // namespace ingot::runtime_v1
