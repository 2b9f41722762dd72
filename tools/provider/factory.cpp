// What ONNX Runtime looks for in a plugin.
#include "tools/provider/provider.hpp"

namespace ingot::provider {
namespace {

/// Each node works on tensors in the host's memory, so the provider belongs to the processor.
OrtStatus* offerDevices(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t deviceCount,
                        OrtEpDevice** offered, size_t room, size_t* count) noexcept {
  *count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, room > 0 ? deviceCount : 0)) {
    if (Ort::GetApi().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    *count = 1;
    return Ort::GetEpApi().CreateEpDevice(factory, device, nullptr, nullptr, offered);
  }
  return nullptr;
}

OrtStatus* createProvider(OrtEpFactory* /*factory*/, const OrtHardwareDevice* const* /*devices*/,
                          const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/,
                          const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
  return statusOf([&] { *provider = std::make_unique<Provider>(Ort::ConstSessionOptions(options), logger).release(); });
}

/// For the allocators, transfers and streams that it has none of.
template <typename Object>
OrtStatus* giveNone(Object** object) {
  *object = nullptr;
  return nullptr;
}

OrtEpFactory* newFactory() {
  return new OrtEpFactory{
      .ort_version_supported = kApiVersion,
      .GetName = [](const OrtEpFactory*) noexcept { return kName; },
      .GetVendor = [](const OrtEpFactory*) noexcept { return kName; },
      .GetSupportedDevices = offerDevices,
      .CreateEp = createProvider,
      .ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); },
      .GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; },
      .GetVersion = [](const OrtEpFactory*) noexcept { return INGOT_VERSION; },
      .CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                            OrtAllocator** allocator) noexcept { return giveNone(allocator); },
      .ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {},
      .CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept { return giveNone(transfer); },
      .IsStreamAware = [](const OrtEpFactory*) noexcept { return false; }};
}

}  // namespace
}  // namespace ingot::provider

// NOLINTBEGIN(readability-identifier-naming)
extern "C" OrtStatus* CreateEpFactories(const char* /*registeredName*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                        size_t* count) {
  using namespace ingot::provider;
  const OrtApi* const api = base->GetApi(kApiVersion);
  if (api == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "Ingot needs ONNX Runtime 1.23 or later");
  Ort::InitApi(api);
  return statusOf([&] {
    const std::string release = base->GetVersionString();
    minorRelease = std::stoi(release.substr(release.find('.') + 1));
    *count = std::min<size_t>(room, 1);
    if (room > 0) *factories = newFactory();
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
