// The part of CUDA's driver API that the runtime calls. Layouts and numbers are those of cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "../gpu/common.hpp"

namespace ingot::runtime_v1::cuda {

using Result = int;
using Pointer = uint64_t;
using ContextHandle = struct ContextObject*;
using Module = struct ModuleObject*;
using Function = struct FunctionObject*;
using Stream = struct StreamObject*;
using Event = struct EventObject*;
using GraphHandle = struct GraphObject*;
using Node = struct NodeObject*;
using Executable = struct ExecutableObject*;

enum : Result { kSuccess = 0, kOutOfMemory = 2 };
enum DeviceAttribute : int {
  kMaxThreadsPerBlock = 1,
  kMultiprocessorCount = 16,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kMaxSharedMemoryPerBlockOptIn = 97
};
enum FunctionAttribute : int { kRegisterCount = 4, kMaxDynamicSharedBytes = 8 };
enum PointerAttribute : int { kDeviceOrdinal = 9, kIsLegacyIpcCapable = 10, kRangeStart = 11, kRangeSize = 12 };
enum JitOption : int { kErrorLog = 5, kErrorLogBytes = 6 };
enum : unsigned { kStreamNonBlocking = 1, kHostAllocDeviceMap = 2, kEventDisableTiming = 2 };
enum TensorMapType : int { kUint8 = 0, kUint16 = 1, kUint32 = 2, kUint64 = 4 };
enum : int { kInterleaveNone = 0, kSwizzle128 = 3, kPromoteL2By128 = 2, kFillWithZeros = 0 };

struct alignas(64) TensorMap {
  uint64_t opaque[16];
};

struct KernelNodeParameters {
  Function function;
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  void** arguments;
  void** extra;
  void* kernel;
  ContextHandle context;
};

struct EdgeData {
  uint8_t fromPort;
  uint8_t toPort;
  uint8_t type;
  uint8_t reserved[5];
};
/// Lets the later kernel start once the earlier has allowed it.
inline constexpr EdgeData kProgrammaticEdge{1, 0, 1, {}};

/// Fails with the driver's own words for `result`, after `what`.
[[noreturn]] void failWith(Result result, const char* what);

/// A function of the driver. Calling it fails unless it succeeds.
template <typename... Parameters>
struct Entry {
  using Raw = Result (*)(Parameters...);

  Entry(const DriverLibrary& library, const char* symbol, bool optional = false)
      : name(symbol), attempt(reinterpret_cast<Raw>(optional ? library.find(symbol) : library.require(symbol))) {}
  void operator()(Parameters... arguments) const {
    if (const Result result = attempt(arguments...); result != kSuccess) failWith(result, name);
  }

  const char* name;
  Raw attempt;
};

struct Driver {
#ifdef _WIN32
  DriverLibrary library{"CUDA", {"nvcuda.dll"}};
#else
  DriverLibrary library{"CUDA", {"libcuda.so.1"}};
#endif

  Entry<unsigned> init{library, "cuInit"};
  Entry<Result, const char**> getErrorName{library, "cuGetErrorName"};
  Entry<Result, const char**> getErrorString{library, "cuGetErrorString"};
  Entry<int*> deviceGetCount{library, "cuDeviceGetCount"};
  Entry<int*, int> deviceGet{library, "cuDeviceGet"};
  Entry<char*, int, int> deviceGetName{library, "cuDeviceGetName"};
  Entry<int*, DeviceAttribute, int> deviceGetAttribute{library, "cuDeviceGetAttribute"};
  Entry<ContextHandle*, int> devicePrimaryCtxRetain{library, "cuDevicePrimaryCtxRetain"};
  Entry<ContextHandle> ctxPushCurrent{library, "cuCtxPushCurrent_v2"};
  Entry<ContextHandle*> ctxPopCurrent{library, "cuCtxPopCurrent_v2"};

  Entry<Module*, const void*, unsigned, JitOption*, void**> moduleLoadDataEx{library, "cuModuleLoadDataEx"};
  Entry<Module> moduleUnload{library, "cuModuleUnload"};
  Entry<Function*, Module, const char*> moduleGetFunction{library, "cuModuleGetFunction"};
  Entry<int*, FunctionAttribute, Function> funcGetAttribute{library, "cuFuncGetAttribute"};
  Entry<Function, FunctionAttribute, int> funcSetAttribute{library, "cuFuncSetAttribute"};

  Entry<Pointer*, size_t> memAlloc{library, "cuMemAlloc_v2"};
  Entry<Pointer> memFree{library, "cuMemFree_v2"};
  Entry<void**, size_t, unsigned> memHostAlloc{library, "cuMemHostAlloc"};
  Entry<void*> memFreeHost{library, "cuMemFreeHost"};
  Entry<Pointer*, void*, unsigned> memHostGetDevicePointer{library, "cuMemHostGetDevicePointer_v2"};
  Entry<void*, PointerAttribute, Pointer> pointerGetAttribute{library, "cuPointerGetAttribute"};
  Entry<unsigned, PointerAttribute*, void**, Pointer> pointerGetAttributes{library, "cuPointerGetAttributes"};
  Entry<Pointer, const void*, size_t, Stream> memcpyHtoDAsync{library, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, Pointer, size_t, Stream> memcpyDtoHAsync{library, "cuMemcpyDtoHAsync_v2"};
  Entry<Pointer, Pointer, size_t, Stream> memcpyDtoDAsync{library, "cuMemcpyDtoDAsync_v2"};
  Entry<Pointer, unsigned char, size_t, Stream> memsetD8Async{library, "cuMemsetD8Async"};
  Entry<TensorMap*, TensorMapType, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*, const uint32_t*,
        int, int, int, int>
      tensorMapEncodeTiled{library, "cuTensorMapEncodeTiled"};
  Entry<TensorMap*, TensorMapType, uint32_t, void*, const uint64_t*, const uint64_t*, const int*, const int*, uint32_t,
        uint32_t, const uint32_t*, int, int, int, int>
      tensorMapEncodeIm2col{library, "cuTensorMapEncodeIm2col"};

  Entry<Stream*, unsigned> streamCreate{library, "cuStreamCreate"};
  Entry<Stream> streamDestroy{library, "cuStreamDestroy_v2"};
  Entry<Stream> streamSynchronize{library, "cuStreamSynchronize"};
  Entry<Stream, Event, unsigned> streamWaitEvent{library, "cuStreamWaitEvent"};
  Entry<Event, Stream> eventRecord{library, "cuEventRecord"};
  Entry<Event> eventSynchronize{library, "cuEventSynchronize"};
  Entry<Event*, unsigned> eventCreate{library, "cuEventCreate"};
  Entry<Event> eventDestroy{library, "cuEventDestroy_v2"};
  Entry<float*, Event, Event> eventElapsedTime{library, "cuEventElapsedTime"};

  Entry<GraphHandle*, unsigned> graphCreate{library, "cuGraphCreate"};
  Entry<GraphHandle> graphDestroy{library, "cuGraphDestroy"};
  Entry<Node*, GraphHandle, const Node*, size_t, const KernelNodeParameters*> graphAddKernelNode{
      library, "cuGraphAddKernelNode_v2"};
  Entry<Node*, GraphHandle, const Node*, size_t, Event> graphAddEventRecordNode{library, "cuGraphAddEventRecordNode"};
  /// From CUDA 12.3 on.
  Entry<GraphHandle, const Node*, const Node*, const EdgeData*, size_t> graphAddDependencies{
      library, "cuGraphAddDependencies_v2", true};
  Entry<Executable*, GraphHandle, uint64_t> graphInstantiate{library, "cuGraphInstantiateWithFlags"};
  Entry<Executable> graphExecDestroy{library, "cuGraphExecDestroy"};
  Entry<Executable, Node, const KernelNodeParameters*> graphExecKernelNodeSetParams{
      library, "cuGraphExecKernelNodeSetParams_v2"};
  Entry<Executable, Node, unsigned> graphNodeSetEnabled{library, "cuGraphNodeSetEnabled"};
  Entry<Executable, Stream> graphLaunch{library, "cuGraphLaunch"};
};

/// Opens it at the first call.
const Driver& driver();

/// Makes a context current for a scope, and leaves the application's as it was.
class Current {
 public:
  /// If that fails, so will the calls in the scope.
  explicit Current(ContextHandle context) noexcept : isPushed_(driver().ctxPushCurrent.attempt(context) == kSuccess) {}
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current() {
    ContextHandle popped = nullptr;
    if (isPushed_) driver().ctxPopCurrent.attempt(&popped);
  }

 private:
  bool isPushed_;
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// Calls `create(&handle, arguments...)` in the current context, which is `context`.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> make(ContextHandle context, const Entry<Handle>& destroy, const Create& create, Arguments... arguments) {
  Handle handle = nullptr;
  create(&handle, arguments...);
  return {handle, [context, function = destroy.attempt](Handle owned) {
            const Current current(context);
            function(owned);
          }};
}

}  // namespace ingot::runtime_v1::cuda
