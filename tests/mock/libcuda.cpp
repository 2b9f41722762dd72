// A CUDA driver without a GPU. It is built against cuda.h, so its symbols and layouts are the real ones. It refuses
// what the driver's manual forbids, logs each call, and hands each kernel to a function of the test's.
#include <cuda.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

// CUDA 13's header names a later version of this, and its drivers keep both.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* pMilliseconds, CUevent hStart, CUevent hEnd);
#endif

struct CUctx_st {};
struct CUstream_st {};
struct CUevent_st {
  float milliseconds = -1;
};
struct CUfunc_st {
  size_t parameters = 0;
  unsigned mostSharedBytes = 48 << 10;
};
struct CUmod_st {
  std::string text;
  std::map<std::string, CUfunc_st> functions;
};
struct CUgraphNode_st {
  CUDA_KERNEL_NODE_PARAMS launch{};
  CUdeviceptr arguments = 0;
  std::vector<CUtensorMap> maps;
  CUevent event = nullptr;
  CUgraphNode previous = nullptr;
  bool isProgrammatic = false;
  bool isEnabled = true;
};
struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};
struct CUgraphExec_st {
  std::vector<CUgraphNode> order;
  std::map<CUgraphNode, CUgraphNode_st> nodes;
};

/// `maps` has 16 words for each: the address, then five each of sizes, strides and the box.
using KernelHook = void (*)(unsigned grid, const void* arguments, const void* maps, size_t mapCount, bool overlaps);

namespace {

const std::map<std::string, int64_t> kUsualSettings = {
    {"devices", 1}, {"capability", 90}, {"threads", 1024}, {"shared", 227 << 10}};
std::map<std::string, int64_t> settings = kUsualSettings;
std::string callLog;
KernelHook kernelHook = nullptr;
CUctx_st primary;
thread_local int contextDepth = 0;
std::map<CUdeviceptr, size_t> allocations;
float clockMilliseconds = 0;
std::vector<std::function<void()>> unfinished;

template <typename Item = void>
Item* hostView(CUdeviceptr address) {
  return reinterpret_cast<Item*>(address);  // NOLINT(*-int-to-ptr)
}

bool isAllocated(CUdeviceptr address, size_t bytes) {
  auto next = allocations.upper_bound(address);
  return next != allocations.begin() && (--next, address + bytes <= next->first + next->second);
}

/// A setting with a function's name makes it fail with that result.
template <typename Action>
CUresult logged(const char* name, bool isValid, Action action, bool needsContext = true) {
  callLog.append(name).push_back(' ');
  if (settings[name] != 0) return static_cast<CUresult>(settings[name]);
  if (needsContext && contextDepth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (!isValid) return CUDA_ERROR_INVALID_VALUE;
  action();
  return CUDA_SUCCESS;
}

/// The setting "destroyed" is a stream that is no more.
bool isStream(CUstream stream) {
  return stream == nullptr || reinterpret_cast<intptr_t>(stream) != settings["destroyed"];
}

void finishWork() {
  for (const auto& work : std::exchange(unfinished, {})) work();
}

/// Under the setting "lazy", work happens as late as the manual allows: when the host waits for it.
CUresult enqueue(const char* name, CUstream stream, bool isValid, const std::function<void()>& work) {
  return logged(name, isValid && isStream(stream), [&] {
    unfinished.push_back(work);
    if (settings["lazy"] == 0) finishWork();
  });
}

template <typename Object>
CUresult create(const char* name, Object** object) {
  return logged(name, true, [&] { *object = new Object, ++settings["objects"]; });
}

template <typename Object>
CUresult destroy(const char* name, Object* object) {
  return logged(name, true, [&] { delete object, --settings["objects"]; });
}

bool isLaunchable(const CUDA_KERNEL_NODE_PARAMS& launch) {
  return launch.func != nullptr && launch.gridDimX > 0 && launch.gridDimY * launch.gridDimZ == 1 &&
         launch.blockDimX > 0 && launch.blockDimY * launch.blockDimZ == 1 &&
         launch.sharedMemBytes <= launch.func->mostSharedBytes && launch.extra == nullptr;
}

void setLaunch(CUgraphNode_st& node, const CUDA_KERNEL_NODE_PARAMS& launch) {
  node.launch = launch;
  node.arguments = *static_cast<CUdeviceptr*>(launch.kernelParams[0]);
  node.maps.clear();
  for (size_t k = 1; k < launch.func->parameters; ++k)
    node.maps.push_back(*static_cast<CUtensorMap*>(launch.kernelParams[k]));
}

CUgraphNode addNode(CUgraph graph, const CUgraphNode* dependencies, size_t count) {
  return graph->nodes.emplace_back(new CUgraphNode_st{.previous = count == 1 ? *dependencies : nullptr});
}

}  // namespace

extern "C" {

void mockReset(KernelHook hook) {
  kernelHook = hook;
  unfinished.clear();
  const int64_t objects = settings["objects"];
  settings = kUsualSettings;
  settings["objects"] = objects;
}
int64_t* mockSetting(const char* name) { return &settings[name]; }
const char* mockTakeLog() {
  static std::string taken;
  return (taken = std::exchange(callLog, {})).c_str();
}

CUresult cuInit(unsigned Flags) {
  return logged("cuInit", Flags == 0, [] {}, false);
}

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_OTHER";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** pStr) {
  static std::string words;
  *pStr = (words = "the mock's words for " + std::to_string(error)).c_str();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) { return *count = static_cast<int>(settings["devices"]), CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = ordinal, CUDA_SUCCESS; }
CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  return std::strncpy(name, dev == 0 ? "Mock Alpha" : "Mock Beta", len), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice /*dev*/) {
  switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *pi = settings["capability"] / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *pi = settings["capability"] % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *pi = 114; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *pi = settings["threads"]; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *pi = settings["shared"]; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice /*dev*/) { return *pctx = &primary, CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext ctx) {
  return ctx == &primary ? (++contextDepth, CUDA_SUCCESS) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuCtxPopCurrent(CUcontext* pctx) { return *pctx = &primary, --contextDepth, CUDA_SUCCESS; }

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned numOptions, CUjit_option* options,
                            void** optionValues) {
  const std::string text = static_cast<const char*>(image);
  const auto option = [&](CUjit_option key) {
    return optionValues[std::find(options, options + numOptions, key) - options];
  };
  const size_t target = text.find(".target sm_");
  if (target == std::string::npos) {
    std::strncpy(static_cast<char*>(option(CU_JIT_ERROR_LOG_BUFFER)), "ptxas fatal: missing .target\n",
                 reinterpret_cast<size_t>(option(CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)));
    return CUDA_ERROR_INVALID_PTX;
  }
  settings["target"] = std::stoi(text.substr(target + std::strlen(".target sm_"), 4));
  const CUresult result = create("cuModuleLoadDataEx", module);
  if (result == CUDA_SUCCESS) (*module)->text = text;
  return result;
}

CUresult cuModuleUnload(CUmodule hmod) { return destroy("cuModuleUnload", hmod); }

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule hmod, const char* name) {
  const size_t start = hmod->text.find(std::string(".entry ") + name + '(');
  return logged("cuModuleGetFunction", start != std::string::npos, [&] {
    const std::string signature = hmod->text.substr(start, hmod->text.find(')', start) - start);
    *hfunc = &hmod->functions[name];
    (*hfunc)->parameters = 1 + std::ranges::count(signature, ',');
  });
}

CUresult cuFuncGetAttribute(int* pi, CUfunction_attribute attrib, CUfunction /*hfunc*/) {
  return logged("cuFuncGetAttribute", attrib == CU_FUNC_ATTRIBUTE_NUM_REGS, [&] { *pi = 40; });
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  const bool isValid = attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= settings["shared"];
  return logged("cuFuncSetAttribute", isValid, [&] { hfunc->mostSharedBytes = value; });
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  return logged("cuMemAlloc", bytesize > 0, [&] {
    *dptr = reinterpret_cast<CUdeviceptr>(std::aligned_alloc(256, (bytesize + 255) / 256 * 256));
    allocations[*dptr] = bytesize;
    ++settings["objects"];
  });
}

CUresult cuMemFree(CUdeviceptr dptr) {
  return logged("cuMemFree", allocations.erase(dptr) == 1,
                [&] { finishWork(), std::free(hostView(dptr)), --settings["objects"]; });
}

CUresult cuMemHostAlloc(void** pp, size_t bytesize, unsigned Flags) {
  return logged("cuMemHostAlloc", Flags == CU_MEMHOSTALLOC_DEVICEMAP,
                [&] { *pp = std::malloc(bytesize), ++settings["objects"]; });
}

CUresult cuMemFreeHost(void* p) {
  return logged("cuMemFreeHost", true, [&] { std::free(p), --settings["objects"]; });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pdptr, void* p, unsigned Flags) {
  return logged("cuMemHostGetDevicePointer", Flags == 0, [&] { *pdptr = reinterpret_cast<CUdeviceptr>(p); });
}

/// Under the setting "mapped", memory passes for what an application maps itself, in ranges of that many bytes.
CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  if (!isAllocated(ptr, 1)) return CUDA_ERROR_INVALID_VALUE;
  const auto [start, bytes] = *std::prev(allocations.upper_bound(ptr));
  const size_t range = settings["mapped"] != 0 ? settings["mapped"] : bytes;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *static_cast<int*>(data) = 0; break;
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      *static_cast<int*>(data) = settings["mapped"] == 0 ? 1 : 0;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *static_cast<CUdeviceptr*>(data) = ptr - ((ptr - start) % range); break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *static_cast<size_t*>(data) = range; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned numAttributes, CUpointer_attribute* attributes, void** data, CUdeviceptr ptr) {
  for (unsigned k = 0; k < numAttributes; ++k) cuPointerGetAttribute(data[k], attributes[k], ptr);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void* srcHost, size_t ByteCount, CUstream hStream) {
  return enqueue("cuMemcpyHtoDAsync", hStream, isAllocated(dstDevice, ByteCount),
                 [=] { std::memcpy(hostView(dstDevice), srcHost, ByteCount); });
}

CUresult cuMemcpyDtoHAsync(void* dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  return enqueue("cuMemcpyDtoHAsync", hStream, isAllocated(srcDevice, ByteCount),
                 [=] { std::memcpy(dstHost, hostView(srcDevice), ByteCount); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream) {
  return enqueue("cuMemcpyDtoDAsync", hStream, isAllocated(srcDevice, ByteCount) && isAllocated(dstDevice, ByteCount),
                 [=] { std::memcpy(hostView(dstDevice), hostView(srcDevice), ByteCount); });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                const cuuint32_t* boxDim, const cuuint32_t* elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion l2Promotion, CUtensorMapFloatOOBfill oobFill) {
  const size_t elementBytes = tensorDataType == CU_TENSOR_MAP_DATA_TYPE_UINT8    ? 1
                              : tensorDataType == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2
                              : tensorDataType == CU_TENSOR_MAP_DATA_TYPE_UINT32 ? 4
                                                                                 : 0;
  const auto address = reinterpret_cast<CUdeviceptr>(globalAddress);
  bool isValid = reinterpret_cast<uintptr_t>(tensorMap) % 64 == 0 && address % 16 == 0 && tensorRank - 1 < 5 &&
                 boxDim[0] * elementBytes == 128 && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                 swizzle == CU_TENSOR_MAP_SWIZZLE_128B && l2Promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B &&
                 oobFill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  CUtensorMap map{{address}};
  size_t bytes = elementBytes;
  for (size_t axis = 0; isValid && axis < tensorRank; ++axis) {
    const size_t stride = axis == 0 ? elementBytes : globalStrides[axis - 1];
    isValid =
        globalDim[axis] > 0 && boxDim[axis] - 1 < 256 && elementStrides[axis] == 1 && (axis == 0 || stride % 16 == 0);
    bytes += (globalDim[axis] - 1) * stride;
    map.opaque[1 + axis] = globalDim[axis];
    map.opaque[6 + axis] = stride;
    map.opaque[11 + axis] = boxDim[axis];
  }
  return logged("cuTensorMapEncodeTiled", isValid && isAllocated(address, bytes), [&] { *tensorMap = map; });
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                 void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                 const int* pixelBoxLowerCorner, const int* pixelBoxUpperCorner,
                                 cuuint32_t channelsPerPixel, cuuint32_t pixelsPerColumn,
                                 const cuuint32_t* elementStrides, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion l2Promotion,
                                 CUtensorMapFloatOOBfill oobFill) {
  bool isValid = tensorRank >= 3 && tensorRank <= 5 && pixelsPerColumn - 1 < 1024;
  const int reach = tensorRank == 3 ? 1 << 15 : tensorRank == 4 ? 1 << 7 : 1 << 4;
  for (size_t axis = 0; isValid && axis + 2 < tensorRank; ++axis) {
    const auto [least, most] = std::minmax(pixelBoxLowerCorner[axis], pixelBoxUpperCorner[axis]);
    isValid = least >= -reach && most < reach && elementStrides[axis + 1] - 1 < 8 &&
              static_cast<int64_t>(globalDim[axis + 1]) + pixelBoxUpperCorner[axis] > pixelBoxLowerCorner[axis];
  }
  const cuuint32_t box[] = {channelsPerPixel, 1, 1, 1, 1};
  const cuuint32_t ones[] = {1, 1, 1, 1, 1};
  const CUresult result = logged("cuTensorMapEncodeIm2col", isValid, [] {});
  return result != CUDA_SUCCESS
             ? result
             : cuTensorMapEncodeTiled(tensorMap, tensorDataType, tensorRank, globalAddress, globalDim, globalStrides,
                                      box, ones, interleave, swizzle, l2Promotion, oobFill);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  return enqueue("cuMemsetD8Async", hStream, isAllocated(dstDevice, N),
                 [=] { std::memset(hostView(dstDevice), uc, N); });
}

CUresult cuStreamCreate(CUstream* phStream, unsigned Flags) {
  return Flags == CU_STREAM_NON_BLOCKING ? create("cuStreamCreate", phStream) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamDestroy(CUstream hStream) { return destroy("cuStreamDestroy", hStream); }
CUresult cuStreamSynchronize(CUstream hStream) { return logged("cuStreamSynchronize", isStream(hStream), finishWork); }
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
  return enqueue("cuStreamWaitEvent", hStream, hEvent != nullptr && Flags == 0, [] {});
}
CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  return enqueue("cuEventRecord", hStream, hEvent != nullptr, [] {});
}
CUresult cuEventSynchronize(CUevent hEvent) { return logged("cuEventSynchronize", hEvent != nullptr, finishWork); }
CUresult cuEventCreate(CUevent* phEvent, unsigned /*Flags*/) { return create("cuEventCreate", phEvent); }
CUresult cuEventDestroy(CUevent hEvent) { return destroy("cuEventDestroy", hEvent); }

CUresult cuEventElapsedTime(float* pMilliseconds, CUevent hStart, CUevent hEnd) {
  return logged("cuEventElapsedTime", hStart->milliseconds >= 0 && hEnd->milliseconds >= 0,
                [&] { *pMilliseconds = hEnd->milliseconds - hStart->milliseconds; });
}

CUresult cuGraphCreate(CUgraph* phGraph, unsigned /*flags*/) { return create("cuGraphCreate", phGraph); }

CUresult cuGraphDestroy(CUgraph hGraph) {
  for (CUgraphNode node : hGraph->nodes) delete node;
  return destroy("cuGraphDestroy", hGraph);
}

CUresult cuGraphAddKernelNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies,
                              size_t numDependencies, const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return logged("cuGraphAddKernelNode", isLaunchable(*nodeParams),
                [&] { setLaunch(*(*phGraphNode = addNode(hGraph, dependencies, numDependencies)), *nodeParams); });
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode* dependencies,
                                   size_t numDependencies, CUevent event) {
  return logged("cuGraphAddEventRecordNode", true,
                [&] { (*phGraphNode = addNode(hGraph, dependencies, numDependencies))->event = event; });
}

CUresult cuGraphAddDependencies_v2(CUgraph /*hGraph*/, const CUgraphNode* from, const CUgraphNode* to,
                                   const CUgraphEdgeData* edgeData, size_t numDependencies) {
  const CUgraphEdgeData programmatic{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
  const bool isValid = numDependencies == 1 && std::memcmp(edgeData, &programmatic, sizeof programmatic) == 0;
  return logged("cuGraphAddDependencies", isValid, [&] { (*to)->previous = *from, (*to)->isProgrammatic = true; });
}

/// Only a chain has one order of execution.
CUresult cuGraphInstantiate(CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long /*flags*/) {
  for (CUgraphNode previous = nullptr; CUgraphNode node : hGraph->nodes) {
    if (node->previous != std::exchange(previous, node)) return CUDA_ERROR_INVALID_VALUE;
  }
  const CUresult result = create("cuGraphInstantiate", phGraphExec);
  if (result != CUDA_SUCCESS) return result;
  (*phGraphExec)->order = hGraph->nodes;
  for (CUgraphNode node : hGraph->nodes) (*phGraphExec)->nodes[node] = *node;
  return result;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) { return destroy("cuGraphExecDestroy", hGraphExec); }

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  return logged("cuGraphExecKernelNodeSetParams", isLaunchable(*nodeParams),
                [&] { setLaunch(hGraphExec->nodes.at(hNode), *nodeParams); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec hGraphExec, CUgraphNode hNode, unsigned isEnabled) {
  return logged("cuGraphNodeSetEnabled", true, [&] { hGraphExec->nodes.at(hNode).isEnabled = isEnabled != 0; });
}

/// Each kernel takes a quarter of a millisecond.
CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  settings["stream"] = reinterpret_cast<intptr_t>(hStream);
  return enqueue("cuGraphLaunch", hStream, true, [graph = *hGraphExec] {
    clockMilliseconds = 0;
    for (CUgraphNode handle : graph.order) {
      const CUgraphNode_st& node = graph.nodes.at(handle);
      if (node.event != nullptr) node.event->milliseconds = clockMilliseconds;
      if (node.event != nullptr || !node.isEnabled) continue;
      clockMilliseconds += 0.25F;
      if (kernelHook != nullptr)
        kernelHook(node.launch.gridDimX, hostView(node.arguments), node.maps.data(), node.maps.size(),
                   node.isProgrammatic);
    }
  });
}

}  // extern "C"
