#include "cuda_device.hpp"

#include <cstdlib>
#include <cstring>

#include "../failure.hpp"
#include "cuda_queue.hpp"

namespace ingot::runtime_v1 {
namespace cuda {
namespace {

int deviceAt(size_t ordinal) {
  int device = 0;
  driver().deviceGet(&device, static_cast<int>(ordinal));
  return device;
}

int attributeOf(int device, DeviceAttribute attribute) {
  int value = 0;
  driver().deviceGetAttribute(&value, attribute, device);
  return value;
}

std::vector<std::string> deviceNames() {
  if (const Result result = driver().init.attempt(0); result != kSuccess) {
    try {
      failWith(result, "CUDA cannot start");
    } catch (const Failure&) {
      throw Failure{INGOT_UNSUPPORTED_MACHINE};
    }
  }
  int count = 0;
  driver().deviceGetCount(&count);
  std::vector<std::string> names;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    char name[256] = {};
    driver().deviceGetName(name, sizeof name - 1, deviceAt(ordinal));
    names.push_back(std::string(name) + " (GPU)");
  }
  return names;
}

/// The 90 of sm_90 or sm_90a.
int capabilityOf(const char* module) { return static_cast<int>(std::strtol(module + std::strlen("sm_"), nullptr, 10)); }

/// A module whose name ends in a letter runs on its own architecture alone, and any other on later ones too.
uint32_t chooseModule(const ScheduleFile& schedule, int capability, const std::string& device) {
  const Span<format::Module> modules = schedule[schedule.root().code.modules];
  const char* name = nullptr;
  for (uint32_t k = 0; k < modules.count; ++k) {
    name = schedule[modules[k].name];
    if (name[modules[k].name.count - 1] == 'a' ? capability == capabilityOf(name) : capability >= capabilityOf(name))
      return k;
  }
  fail(INGOT_UNSUPPORTED_MACHINE, "%s is an sm_%d, and the package needs %s; compile the model with --target opencl",
       device.c_str(), capability, name);
}

}  // namespace

CudaDevice::CudaDevice(const ScheduleFile& schedule, const ingot_model_options& options) : GpuDevice(schedule) {
  const std::vector<std::string> names = deviceNames();
  const size_t ordinal = chooseDevice("CUDA", names, options.device);
  const int device = deviceAt(ordinal);
  const int capability = (10 * attributeOf(device, kCapabilityMajor)) + attributeOf(device, kCapabilityMinor);
  const uint32_t chosen = chooseModule(schedule, capability, names[ordinal]);
  // Never released, as in CUDA's own runtime: making a context takes far longer than loading another model.
  ContextHandle primary = nullptr;
  driver().devicePrimaryCtxRetain(&primary, device);
  describe(chosen, names[ordinal], static_cast<int32_t>(ordinal), primary);
  overlapsLaunches_ = capabilityOf(description().module) >= 90 && driver().graphAddDependencies.attempt != nullptr;

  multiprocessors_ = attributeOf(device, kMultiprocessorCount);
  requireWorkGroupsFit(attributeOf(device, kMaxThreadsPerBlock), attributeOf(device, kMaxSharedMemoryPerBlockOptIn));
  const Current current(primary);
  loadModule(options);
  findFunctions();
}

void CudaDevice::build(const std::string& text, const char* name) {
  if (launches().count == 0) return;
  char log[1024] = {};
  JitOption keys[] = {kErrorLog, kErrorLogBytes};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};  // NOLINT(*-int-to-ptr)
  const auto load = [&](Module* module) {
    const Result result = driver().moduleLoadDataEx.attempt(module, text.c_str(), 2, keys, values);
    if (result != kSuccess)
      failWith(result, (std::string(name) + " does not build" + (*log != 0 ? ": " : "") + log).c_str());
  };
  loaded_ = make(context(), driver().moduleUnload, load);
}

void CudaDevice::findFunctions() {
  constexpr int64_t kUsualSharedBytes = 48 << 10;
  for (const format::Launch& launch : launches()) {
    Function& function = functions_.emplace_back();
    driver().moduleGetFunction(&function, loaded_.get(), nameOf(launch).c_str());
    if (const int64_t bytes = scratchBytesOf(launch); bytes > kUsualSharedBytes) {
      driver().funcSetAttribute(function, kMaxDynamicSharedBytes, static_cast<int>(bytes));
    }
  }
}

Address CudaDevice::allocate(int64_t bytes, format::Storage /*storage*/, const void* contents) const {
  const Current current(context());
  Pointer pointer = 0;
  Result result = driver().memAlloc.attempt(&pointer, bytes);
  if (result == kSuccess && contents != nullptr) {
    result = driver().memcpyHtoDAsync.attempt(pointer, contents, bytes, nullptr);
    if (result == kSuccess) result = driver().streamSynchronize.attempt(nullptr);
    if (result != kSuccess) driver().memFree.attempt(pointer);
  }
  if (result != kSuccess)
    failWith(result, ("cannot allocate " + std::to_string(bytes) + " bytes on " + description().name).c_str());
  return {nullptr, static_cast<int64_t>(pointer)};
}

void CudaDevice::release(Address address) const noexcept {
  const Current current(context());
  driver().memFree.attempt(address.offset);
}

bool CudaDevice::holds(const void* handle, int64_t bytes) const {
  const Current current(context());
  Pointer next = Address::of(handle).offset;
  const Pointer end = next + bytes;
  while (true) {
    int ordinal = -1;
    if (driver().pointerGetAttribute.attempt(&ordinal, kDeviceOrdinal, next) != kSuccess ||
        ordinal != description().number)
      return false;
    Pointer start = 0;
    size_t size = 0;
    PointerAttribute keys[] = {kRangeStart, kRangeSize};
    void* values[] = {&start, &size};
    // Where the driver knows no range, the size is taken on trust.
    if (driver().pointerGetAttributes.attempt(2, keys, values, next) != kSuccess || start + size <= next ||
        start + size >= end)
      return true;
    // What cuMemAlloc gives ends with its range. Memory that the application maps itself may go on in the next one.
    uint64_t isFromMemAlloc = 0;
    driver().pointerGetAttribute.attempt(&isFromMemAlloc, kIsLegacyIpcCapable, next);
    if (isFromMemAlloc != 0) return false;
    next = start + size;
  }
}

std::unique_ptr<Queue> CudaDevice::openQueue(const ingot_session_options& /*options*/) const {
  const Current current(context());
  return std::make_unique<CudaQueue>(*this);
}

}  // namespace cuda

const char ingot_runtime_v1_cuda_anchor = 0;

Device* ingot_runtime_v1_cuda(const ScheduleFile& schedule, const ingot_model_options& options) {
  return new cuda::CudaDevice(schedule, options);
}

}  // namespace ingot::runtime_v1
