#include "opencl_device.hpp"

#include <algorithm>
#include <cinttypes>
#include <map>
#include <mutex>

#include "../failure.hpp"
#include "opencl_queue.hpp"
#include "program.hpp"

namespace ingot::runtime_v1 {
namespace opencl {
namespace {

/// Some drivers are not safe to start from two threads at once.
std::mutex startMutex;

bool hasType(DeviceId device, uint64_t type) {
  return (driver().deviceInfo.value<uint64_t>(device, kDeviceType) & type) != 0;
}

Platform platformOf(DeviceId device) { return driver().deviceInfo.value<Platform>(device, kDevicePlatform); }

std::string titleOf(DeviceId device) {
  const char* const type = hasType(device, kDeviceTypeGpu)   ? "GPU"
                           : hasType(device, kDeviceTypeCpu) ? "CPU"
                                                             : "accelerator";
  return driver().deviceInfo.text(device, kDeviceName) + " (" + type + ", " +
         driver().platformInfo.text(platformOf(device), kPlatformName) + ')';
}

std::vector<DeviceId> allDevices() {
  uint32_t count = 0;
  const Result result = driver().getPlatformIds.attempt(0, nullptr, &count);
  if (result == kPlatformNotFound || (result == kSuccess && count == 0)) {
    fail(INGOT_UNSUPPORTED_MACHINE,
         "there is no OpenCL device: no vendor's driver is installed (CL_PLATFORM_NOT_FOUND_KHR)");
  }
  std::vector<Platform> platforms(count);
  driver().getPlatformIds(count, platforms.data(), nullptr);
  std::vector<DeviceId> devices;
  for (Platform platform : platforms) {
    // A platform without devices, or a broken one, does not hide the others.
    if (driver().getDeviceIds.attempt(platform, kDeviceTypeAll, 0, nullptr, &count) != kSuccess || count == 0) continue;
    devices.resize(devices.size() + count);
    driver().getDeviceIds(platform, kDeviceTypeAll, count, &devices[devices.size() - count], nullptr);
  }
  return devices;
}

/// One for each device and for as long as the process runs, so that models can pass buffers to each other.
Context sharedContextOf(DeviceId device) {
  static auto* const contexts = new std::map<DeviceId, Context>;
  Context& context = (*contexts)[device];
  const intptr_t properties[] = {kContextPlatform, reinterpret_cast<intptr_t>(platformOf(device)), 0};
  if (context == nullptr) context = driver().createContext(properties, 1, &device, remember, nullptr);
  return context;
}

uint64_t flagsFor(const void* contents) {
  return contents != nullptr ? kMemReadWrite | kMemCopyHostPtr : kMemReadWrite;
}

}  // namespace

OpenClDevice::OpenClDevice(const ScheduleFile& schedule, const ingot_model_options& options)
    : GpuDevice(schedule), cacheFolder_(options.cache_folder != nullptr ? options.cache_folder : usualCacheFolder()) {
  {
    const std::lock_guard lock(startMutex);
    auto* context = static_cast<Context>(options.context);
    std::vector<DeviceId> devices =
        context != nullptr ? driver().contextInfo.list<DeviceId>(context, kContextDevices) : allDevices();
    std::stable_partition(devices.begin(), devices.end(),
                          [](DeviceId device) { return hasType(device, kDeviceTypeGpu); });
    std::vector<std::string> names(devices.size());
    std::transform(devices.begin(), devices.end(), names.begin(), titleOf);
    const size_t number = chooseDevice("OpenCL", names, options.device);
    id_ = devices[number];
    if (context == nullptr) context = sharedContextOf(id_);
    driver().retainContext(context);
    context_.reset(context);
    describe(0, names[number], static_cast<int32_t>(number), context);
  }
  const auto& info = driver().deviceInfo;
  largestAllocation_ = std::min<uint64_t>(info.value<uint64_t>(id_, kDeviceMaxMemAllocSize), kMaxBytes);
  requireExtensions();
  // How many threads a kernel may have shows only once it is built.
  for (uint32_t number = 0;; describe(++number, description().name, description().number, context())) {
    try {
      requireWorkGroupsFit(info.value<size_t>(id_, kDeviceMaxWorkGroupSize),
                           info.value<uint64_t>(id_, kDeviceLocalMemSize));
      loadModule(options);
      requireKernelsFit();
      return;
    } catch (const Failure& failure) {
      if (failure.status != INGOT_UNSUPPORTED_MACHINE || number + 1 == schedule.root().code.modules.count) throw;
    }
  }
}

void OpenClDevice::requireExtensions() const {
  const std::string offered = ' ' + driver().deviceInfo.text(id_, kDeviceExtensions) + ' ';
  for (const format::Text feature : schedule()[module().features]) {
    if (offered.find(' ' + std::string(schedule()[feature]) + ' ') != std::string::npos) continue;
    fail(INGOT_UNSUPPORTED_MACHINE, "%s lacks %s, which the model's float64 needs; export it in float32",
         description().name, schedule()[feature]);
  }
}

void OpenClDevice::requireKernelsFit() const {
  for (const format::Launch& launch : launches()) {
    const Owned<Kernel> kernel(driver().createKernel(program(), nameOf(launch).c_str()));
    const auto most = driver().kernelWorkGroupInfo.value<size_t>(kernel.get(), id_, kKernelWorkGroupSize);
    if (launch.threads <= most) continue;
    fail(INGOT_UNSUPPORTED_MACHINE, "launch %u needs %u threads in a work-group, and %s allows its kernel %zu",
         launch.number, launch.threads, description().name, most);
  }
}

void OpenClDevice::build(const std::string& text, const char* name) {
  if (launches().count > 0) program_ = buildProgram(context(), id_, text, name, cacheFolder_);
}

Address OpenClDevice::allocate(int64_t bytes, format::Storage storage, const void* contents) const {
  if (storage != format::Storage::Buffer) return allocateImage(bytes, storage == format::Storage::HalfImage, contents);
  Result result = kSuccess;
  Buffer buffer =
      driver().createBuffer.attempt(context(), flagsFor(contents), bytes, const_cast<void*>(contents), &result);
  if (result != kSuccess) {
    failWith(result, ("cannot allocate " + std::to_string(bytes) + " bytes on " + description().name +
                      ", whose largest buffer has " + std::to_string(largestAllocation_))
                         .c_str());
  }
  return {buffer, 0};
}

/// About as wide as it is high, and a power of two in width, so that kernels find a texel with a shift and a mask.
Address OpenClDevice::allocateImage(int64_t bytes, bool isHalf, const void* contents) const {
  const auto& info = driver().deviceInfo;
  if (info.value<uint32_t>(id_, kDeviceImageSupport) == 0) {
    fail(INGOT_UNSUPPORTED_MACHINE, "%s has no images; compile the model without --opencl-images", description().name);
  }
  const auto mostWidth = info.value<size_t>(id_, kDeviceImage2dMaxWidth);
  const auto mostHeight = info.value<size_t>(id_, kDeviceImage2dMaxHeight);
  const size_t texelBytes = isHalf ? 8 : 16;
  const size_t texels = bytes / texelBytes;
  int64_t logWidth = 0;
  const auto width = [&] { return size_t{1} << logWidth; };
  const auto height = [&] { return (texels + width() - 1) >> logWidth; };
  while (height() > std::min(width(), mostHeight) && 2 * width() <= mostWidth) ++logWidth;
  if (height() > mostHeight) {
    fail(INGOT_OUT_OF_RESOURCES,
         "a tensor of %zu texels does not fit in an image of %s, which has at most %zu by %zu; compile the model "
         "without --opencl-images",
         texels, description().name, mostWidth, mostHeight);
  }

  std::vector<char> padded;
  if (contents != nullptr) {
    padded.resize(width() * height() * texelBytes);
    std::copy_n(static_cast<const char*>(contents), bytes, padded.begin());
  }
  const ImageFormat format{kRgba, isHalf ? kHalfFloat : kFloat};
  const ImageDescription shape{kMemObjectImage2d, width(), height(), 0, 0, 0, 0, 0, 0, nullptr};
  return {driver().createImage(context(), flagsFor(contents), &format, &shape,
                               contents != nullptr ? padded.data() : nullptr),
          logWidth};
}

bool OpenClDevice::holds(const void* handle, int64_t bytes) const {
  auto* const buffer = static_cast<Buffer>(addressOf(handle).object);
  return driver().memObjectInfo.value<Context>(buffer, kMemContext) == context() &&
         driver().memObjectInfo.value<size_t>(buffer, kMemSize) >= static_cast<size_t>(bytes);
}

std::unique_ptr<Queue> OpenClDevice::openQueue(const ingot_session_options& /*options*/) const {
  return std::make_unique<OpenClQueue>(*this);
}

}  // namespace opencl

const char ingot_runtime_v1_opencl_anchor = 0;

Device* ingot_runtime_v1_opencl(const ScheduleFile& schedule, const ingot_model_options& options) {
  return new opencl::OpenClDevice(schedule, options);
}

}  // namespace ingot::runtime_v1
