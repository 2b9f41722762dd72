// The part of OpenCL 1.2 that the runtime calls. Layouts and numbers are those of cl.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "../gpu/common.hpp"

namespace ingot::runtime_v1::opencl {

using Result = int32_t;
using Platform = struct PlatformObject*;
using DeviceId = struct DeviceObject*;
using Context = struct ContextObject*;
using CommandQueue = struct QueueObject*;
using Buffer = struct BufferObject*;
using Program = struct ProgramObject*;
using Kernel = struct KernelObject*;
using Event = struct EventObject*;
using Notify = void (*)(const char* message, const void*, size_t, void*);

enum : Result { kSuccess = 0, kDeviceNotFound = -1, kPlatformNotFound = -1001 };

/// What to ask of an object.
enum Query : uint32_t {
  kPlatformName = 0x0902,
  kDeviceType = 0x1000,
  kDeviceMaxWorkGroupSize = 0x1004,
  kDeviceMaxMemAllocSize = 0x1010,
  kDeviceImage2dMaxWidth = 0x1011,
  kDeviceImage2dMaxHeight = 0x1012,
  kDeviceImageSupport = 0x1016,
  kDeviceSingleFpConfig = 0x101b,
  kDeviceLocalMemSize = 0x1023,
  kDeviceName = 0x102b,
  kDriverVersion = 0x102d,
  kDeviceVersion = 0x102f,
  kDeviceExtensions = 0x1030,
  kDevicePlatform = 0x1031,
  kContextDevices = 0x1081,
  kQueueContext = 0x1090,
  kQueueDevice = 0x1091,
  kQueueProperties = 0x1093,
  kMemSize = 0x1102,
  kMemContext = 0x1106,
  kProgramDevices = 0x1163,
  kProgramBinarySizes = 0x1165,
  kProgramBinaries = 0x1166,
  kProgramBuildLog = 0x1183,
  kKernelNumArgs = 0x1191,
  kKernelWorkGroupSize = 0x11b0,
  kProfilingCommandStart = 0x1282,
  kProfilingCommandEnd = 0x1283,
};

enum : uint64_t {
  kDeviceTypeCpu = 1 << 1,
  kDeviceTypeGpu = 1 << 2,
  kDeviceTypeAll = 0xffffffff,
  kFpFma = 1 << 5,
  kFpCorrectlyRoundedDivideSqrt = 1 << 7,
  kQueueOutOfOrderExecModeEnable = 1 << 0,
  kQueueProfilingEnable = 1 << 1,
  kMemReadWrite = 1 << 0,
  kMemCopyHostPtr = 1 << 5,
};
enum : uint32_t {
  kContextPlatform = 0x1084,
  kRgba = 0x10b5,
  kHalfFloat = 0x10dd,
  kFloat = 0x10de,
  kMemObjectImage2d = 0x10f1
};

struct ImageFormat {
  uint32_t channelOrder;
  uint32_t channelType;
};

struct ImageDescription {
  uint32_t type;
  size_t width;
  size_t height;
  size_t depth;
  size_t arraySize;
  size_t rowPitch;
  size_t slicePitch;
  uint32_t mipLevels;
  uint32_t samples;
  Buffer buffer;
};

/// Fails with the name of `result`, and whatever the driver has told `remember` since the last failure.
[[noreturn]] void failWith(Result result, const char* what);
void remember(const char* message, const void* /*detail*/, size_t /*bytes*/, void* /*context*/);

template <typename Returned, typename... Parameters>
struct Symbol {
  Symbol(const DriverLibrary& library, const char* symbol)
      : name(symbol), attempt(reinterpret_cast<Returned (*)(Parameters...)>(library.require(symbol))) {}

  const char* name;
  Returned (*attempt)(Parameters...);
};

/// A function of the driver. Calling it fails unless it succeeds.
template <typename... Parameters>
struct Entry : Symbol<Result, Parameters...> {
  using Symbol<Result, Parameters...>::Symbol;
  void operator()(Parameters... arguments) const {
    if (const Result result = this->attempt(arguments...); result != kSuccess) failWith(result, this->name);
  }
};

/// One that gives an object.
template <typename Handle, typename... Parameters>
struct Maker : Symbol<Handle, Parameters..., Result*> {
  using Symbol<Handle, Parameters..., Result*>::Symbol;
  Handle operator()(Parameters... arguments) const {
    Result result = kSuccess;
    Handle handle = this->attempt(arguments..., &result);
    if (result != kSuccess) failWith(result, this->name);
    return handle;
  }
};

/// One that answers questions about an object.
template <typename... Subject>
struct Info : Entry<Subject..., Query, size_t, void*, size_t*> {
  using Entry<Subject..., Query, size_t, void*, size_t*>::Entry;

  template <typename Value>
  Value value(Subject... subject, Query query) const {
    Value answer[1] = {};
    (*this)(subject..., query, sizeof answer, static_cast<void*>(answer), nullptr);
    return answer[0];
  }
  template <typename Item>
  std::vector<Item> list(Subject... subject, Query query) const {
    size_t bytes = 0;
    (*this)(subject..., query, 0, nullptr, &bytes);
    std::vector<Item> items(bytes / sizeof(Item));  // NOLINT(bugprone-sizeof-expression)
    if (bytes > 0) (*this)(subject..., query, bytes, static_cast<void*>(items.data()), nullptr);
    return items;
  }
  std::string text(Subject... subject, Query query) const {
    const std::vector<char> characters = list<char>(subject..., query);
    return characters.empty() ? "" : characters.data();
  }
};

/// A function that puts a command in a queue, after some events, and may give an event for it.
template <typename... Parameters>
using Command = Entry<CommandQueue, Parameters..., uint32_t, const Event*, Event*>;

struct Driver {
#if defined(_WIN32)
  DriverLibrary library{"OpenCL", {"OpenCL.dll"}};
#elif defined(__APPLE__)
  DriverLibrary library{"OpenCL", {"/System/Library/Frameworks/OpenCL.framework/OpenCL"}};
#else
  DriverLibrary library{"OpenCL", {"libOpenCL.so.1", "libOpenCL.so"}};
#endif

  Entry<uint32_t, Platform*, uint32_t*> getPlatformIds{library, "clGetPlatformIDs"};
  Info<Platform> platformInfo{library, "clGetPlatformInfo"};
  Entry<Platform, uint64_t, uint32_t, DeviceId*, uint32_t*> getDeviceIds{library, "clGetDeviceIDs"};
  Info<DeviceId> deviceInfo{library, "clGetDeviceInfo"};
  Maker<Context, const intptr_t*, uint32_t, const DeviceId*, Notify, void*> createContext{library, "clCreateContext"};
  Info<Context> contextInfo{library, "clGetContextInfo"};
  Entry<Context> retainContext{library, "clRetainContext"};
  Entry<Context> releaseContext{library, "clReleaseContext"};

  Maker<Program, Context, uint32_t, const char**, const size_t*> createProgramWithSource{library,
                                                                                         "clCreateProgramWithSource"};
  Maker<Program, Context, uint32_t, const DeviceId*, const size_t*, const char**, Result*> createProgramWithBinary{
      library, "clCreateProgramWithBinary"};
  Entry<Program, uint32_t, const DeviceId*, const char*, void (*)(Program, void*), void*> buildProgram{
      library, "clBuildProgram"};
  Info<Program> programInfo{library, "clGetProgramInfo"};
  Info<Program, DeviceId> programBuildInfo{library, "clGetProgramBuildInfo"};
  Entry<Program> releaseProgram{library, "clReleaseProgram"};
  Maker<Kernel, Program, const char*> createKernel{library, "clCreateKernel"};
  Entry<Kernel, uint32_t, size_t, const void*> setKernelArg{library, "clSetKernelArg"};
  Info<Kernel> kernelInfo{library, "clGetKernelInfo"};
  Info<Kernel, DeviceId> kernelWorkGroupInfo{library, "clGetKernelWorkGroupInfo"};
  Entry<Kernel> releaseKernel{library, "clReleaseKernel"};

  Maker<Buffer, Context, uint64_t, size_t, void*> createBuffer{library, "clCreateBuffer"};
  Maker<Buffer, Context, uint64_t, const ImageFormat*, const ImageDescription*, void*> createImage{library,
                                                                                                   "clCreateImage"};
  Info<Buffer> memObjectInfo{library, "clGetMemObjectInfo"};
  Entry<Buffer> retainMemObject{library, "clRetainMemObject"};
  Entry<Buffer> releaseMemObject{library, "clReleaseMemObject"};

  Maker<CommandQueue, Context, DeviceId, uint64_t> createCommandQueue{library, "clCreateCommandQueue"};
  Info<CommandQueue> commandQueueInfo{library, "clGetCommandQueueInfo"};
  Entry<CommandQueue> releaseCommandQueue{library, "clReleaseCommandQueue"};
  Command<Kernel, uint32_t, const size_t*, const size_t*, const size_t*> enqueueKernel{library,
                                                                                       "clEnqueueNDRangeKernel"};
  Command<Buffer, Buffer, size_t, size_t, size_t> enqueueCopyBuffer{library, "clEnqueueCopyBuffer"};
  Command<Buffer, uint32_t, size_t, size_t, const void*> enqueueWriteBuffer{library, "clEnqueueWriteBuffer"};
  Command<Buffer, uint32_t, size_t, size_t, void*> enqueueReadBuffer{library, "clEnqueueReadBuffer"};
  Command<> enqueueMarker{library, "clEnqueueMarkerWithWaitList"};
  Command<> enqueueBarrier{library, "clEnqueueBarrierWithWaitList"};
  Entry<uint32_t, const Event*> waitForEvents{library, "clWaitForEvents"};
  Entry<CommandQueue> flush{library, "clFlush"};
  Entry<CommandQueue> finish{library, "clFinish"};
  Info<Event> eventProfilingInfo{library, "clGetEventProfilingInfo"};
  Entry<Event> releaseEvent{library, "clReleaseEvent"};
};

/// Opens it at the first call.
const Driver& driver();

struct Release {
  void operator()(Context context) const { driver().releaseContext.attempt(context); }
  void operator()(Program program) const { driver().releaseProgram.attempt(program); }
  void operator()(Kernel kernel) const { driver().releaseKernel.attempt(kernel); }
  void operator()(Buffer buffer) const { driver().releaseMemObject.attempt(buffer); }
  void operator()(CommandQueue queue) const { driver().releaseCommandQueue.attempt(queue); }
  void operator()(Event event) const { driver().releaseEvent.attempt(event); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

}  // namespace ingot::runtime_v1::opencl
