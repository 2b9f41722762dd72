// The part of webgpu.h that the runtime calls. Layouts and numbers are those of wgpu-native 27, whose wgpu.h adds the
// calls that list adapters and that wait.
#pragma once

#include "../gpu/common.hpp"
#include "gpu.hpp"

namespace ingot::runtime_v1::webgpu::native {

inline constexpr uint32_t kRelease = 27;

enum : uint32_t {
  kSuccess = 1,
  kShaderSourceWgsl = 2,
  kInstanceExtras = 0x30006,
  kAllowSpontaneous = 3,
  kOutOfMemoryError = 3,
  kTimestampQuery = 3,
  kShaderF16 = 10,
  kSubgroup = 0x30021,
  kTimestamps = 2,
  kUniformBinding = 2,
  kStorageBinding = 3,
  kReadOnlyBinding = 4,
  kCpu = 3,
};
enum : uint64_t {
  kMapRead = 1,
  kCopySource = 4,
  kCopyDestination = 8,
  kUniform = 0x40,
  kStorage = 0x80,
  kQueryResolve = 0x200,
  kComputeStage = 4,
  /// Vulkan, Metal and Direct3D 12.
  kPrimaryBackends = 0b1101,
  kDiscardLabels = 4,
};

struct Text {
  const char* data = nullptr;
  size_t length = 0;
};
struct Chained {
  const Chained* next;
  uint32_t type;
};
/// How most descriptors start.
struct Labelled {
  const Chained* next = nullptr;
  Text label;
};

template <typename... Results>
struct Callback {
  const Chained* next;
  uint32_t mode;
  void (*function)(uint32_t status, Results..., Text message, void* context, void*);
  void* context;
  void* unused;
};

/// Zeros are defaults. The rest of wgpu.h's fields lie in `others`.
struct InstanceExtras {
  Chained chain;
  uint64_t backends;
  uint64_t flags;
  uint64_t others[16];
};
struct InstanceDescriptor {
  const Chained* next;
  uint64_t capabilities[3];
};

struct AdapterInfo {
  Chained* next;
  Text vendor, architecture, device, description;
  uint32_t backend, type, vendorId, deviceId;
};

/// All ones ask for a default.
struct Limits {
  Chained* next;
  uint32_t counts[14];
  uint64_t uniformBindingBytes;
  uint64_t storageBindingBytes;
  uint32_t alignmentsAndVertexBuffers[3];
  uint64_t bufferBytes;
  uint32_t others[11];
};

struct DeviceDescriptor {
  Labelled head;
  size_t featureCount;
  const uint32_t* features;
  const Limits* limits;
  Labelled queue;
  Callback<> whenLost;
  struct {
    const Chained* next;
    void (*function)(const Handle* device, uint32_t type, Text message, void*, void*);
    void* contexts[2];
  } onError;
};

struct BufferDescriptor {
  Labelled head;
  uint64_t usage;
  uint64_t bytes;
  uint32_t isMapped;
};

struct WgslSource {
  Chained chain;
  Text code;
};

struct LayoutEntry {
  const Chained* next;
  uint32_t binding;
  uint64_t visibility;
  struct {
    const Chained* next;
    uint32_t type;
    uint32_t hasDynamicOffset;
    uint64_t leastBytes;
  } buffer;
  uint64_t samplerAndTextures[8];
};

/// Of a bind group's layout, and of a pipeline's.
template <typename Item>
struct ListDescriptor {
  Labelled head;
  size_t count;
  const Item* items;
};

struct PipelineDescriptor {
  Labelled head;
  Handle layout;
  const Chained* next;
  Handle module;
  Text entry;
  size_t constantCount;
  const void* constants;
};

struct GroupEntry {
  const Chained* next;
  uint32_t binding;
  Handle buffer;
  uint64_t offset;
  uint64_t bytes;
  Handle sampler;
  Handle view;
};
struct GroupDescriptor {
  Labelled head;
  Handle layout;
  size_t count;
  const GroupEntry* entries;
};

struct QuerySetDescriptor {
  Labelled head;
  uint32_t type;
  uint32_t count;
};
struct TimestampWrites {
  Handle querySet;
  uint32_t start;
  uint32_t end;
};
struct PassDescriptor {
  Labelled head;
  const TimestampWrites* timestamps;
};

template <typename Signature>
struct Entry;
template <typename Result, typename... Parameters>
struct Entry<Result(Parameters...)> {
  Entry(const DriverLibrary& library, const char* symbol)
      : function(reinterpret_cast<Result (*)(Parameters...)>(library.require(symbol))) {}
  Result operator()(Parameters... arguments) const { return function(arguments...); }

  Result (*function)(Parameters...);
};

struct Driver {
#if defined(_WIN32)
  DriverLibrary library{"WebGPU", {"wgpu_native.dll"}};
#elif defined(__APPLE__)
  DriverLibrary library{"WebGPU", {"libwgpu_native.dylib"}};
#else
  DriverLibrary library{"WebGPU", {"libwgpu_native.so"}};
#endif

  Entry<uint32_t()> version{library, "wgpuGetVersion"};
  Entry<Handle(const InstanceDescriptor*)> createInstance{library, "wgpuCreateInstance"};
  Entry<size_t(Handle, const void*, Handle*)> enumerateAdapters{library, "wgpuInstanceEnumerateAdapters"};
  Entry<uint32_t(Handle, AdapterInfo*)> adapterInfo{library, "wgpuAdapterGetInfo"};
  Entry<void(AdapterInfo)> freeAdapterInfo{library, "wgpuAdapterInfoFreeMembers"};
  Entry<uint32_t(Handle, Limits*)> adapterLimits{library, "wgpuAdapterGetLimits"};
  Entry<uint32_t(Handle, uint32_t)> adapterHas{library, "wgpuAdapterHasFeature"};
  Entry<uint64_t(Handle, const DeviceDescriptor*, Callback<Handle>)> requestDevice{library, "wgpuAdapterRequestDevice"};
  Entry<Handle(Handle)> queueOf{library, "wgpuDeviceGetQueue"};
  Entry<uint32_t(Handle, uint32_t, const uint64_t*)> poll{library, "wgpuDevicePoll"};

  Entry<Handle(Handle, const BufferDescriptor*)> createBuffer{library, "wgpuDeviceCreateBuffer"};
  Entry<uint64_t(Handle, uint64_t, size_t, size_t, Callback<>)> map{library, "wgpuBufferMapAsync"};
  Entry<const void*(Handle, size_t, size_t)> mappedRange{library, "wgpuBufferGetConstMappedRange"};
  Entry<void(Handle)> unmap{library, "wgpuBufferUnmap"};
  Entry<void(Handle)> releaseBuffer{library, "wgpuBufferRelease"};

  Entry<Handle(Handle, const Labelled*)> createShader{library, "wgpuDeviceCreateShaderModule"};
  Entry<void(Handle)> releaseShader{library, "wgpuShaderModuleRelease"};
  Entry<Handle(Handle, const ListDescriptor<LayoutEntry>*)> createGroupLayout{library,
                                                                              "wgpuDeviceCreateBindGroupLayout"};
  Entry<void(Handle)> releaseGroupLayout{library, "wgpuBindGroupLayoutRelease"};
  Entry<Handle(Handle, const ListDescriptor<Handle>*)> createLayout{library, "wgpuDeviceCreatePipelineLayout"};
  Entry<void(Handle)> releaseLayout{library, "wgpuPipelineLayoutRelease"};
  Entry<Handle(Handle, const PipelineDescriptor*)> createPipeline{library, "wgpuDeviceCreateComputePipeline"};
  Entry<Handle(Handle, uint32_t)> groupLayoutOf{library, "wgpuComputePipelineGetBindGroupLayout"};
  Entry<void(Handle)> releasePipeline{library, "wgpuComputePipelineRelease"};
  Entry<Handle(Handle, const GroupDescriptor*)> createGroup{library, "wgpuDeviceCreateBindGroup"};
  Entry<void(Handle)> releaseGroup{library, "wgpuBindGroupRelease"};
  Entry<Handle(Handle, const QuerySetDescriptor*)> createQuerySet{library, "wgpuDeviceCreateQuerySet"};
  Entry<void(Handle)> releaseQuerySet{library, "wgpuQuerySetRelease"};

  Entry<Handle(Handle, const Labelled*)> createEncoder{library, "wgpuDeviceCreateCommandEncoder"};
  Entry<void(Handle, Handle, uint64_t, Handle, uint64_t, uint64_t)> copy{library,
                                                                         "wgpuCommandEncoderCopyBufferToBuffer"};
  Entry<void(Handle, Handle, uint64_t, uint64_t)> clear{library, "wgpuCommandEncoderClearBuffer"};
  Entry<void(Handle, Handle, uint32_t, uint32_t, Handle, uint64_t)> resolve{library,
                                                                            "wgpuCommandEncoderResolveQuerySet"};
  Entry<Handle(Handle, const PassDescriptor*)> beginPass{library, "wgpuCommandEncoderBeginComputePass"};
  Entry<void(Handle, Handle)> setPipeline{library, "wgpuComputePassEncoderSetPipeline"};
  Entry<void(Handle, uint32_t, Handle, size_t, const uint32_t*)> setGroup{library,
                                                                          "wgpuComputePassEncoderSetBindGroup"};
  Entry<void(Handle, uint32_t, uint32_t, uint32_t)> dispatch{library, "wgpuComputePassEncoderDispatchWorkgroups"};
  Entry<void(Handle)> endPass{library, "wgpuComputePassEncoderEnd"};
  Entry<void(Handle)> releasePass{library, "wgpuComputePassEncoderRelease"};
  Entry<Handle(Handle, const Labelled*)> finish{library, "wgpuCommandEncoderFinish"};
  Entry<void(Handle)> releaseEncoder{library, "wgpuCommandEncoderRelease"};
  Entry<void(Handle)> releaseCommands{library, "wgpuCommandBufferRelease"};
  Entry<void(Handle, size_t, const Handle*)> submit{library, "wgpuQueueSubmit"};
  Entry<void(Handle, Handle, uint64_t, const void*, size_t)> write{library, "wgpuQueueWriteBuffer"};
  Entry<float(Handle)> timestampPeriod{library, "wgpuQueueGetTimestampPeriod"};
};

}  // namespace ingot::runtime_v1::webgpu::native
