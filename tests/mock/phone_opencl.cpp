// An OpenCL layer that gives any device the least that phones' GPUs offer, and refuses what those would.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <cstring>
#include <string>

namespace {

constexpr size_t kMostKernelThreads = 64;
constexpr cl_ulong kLargestAllocation = 4 << 20;
constexpr size_t kMostArgumentBytes = 1024;

/// No double, no fma, and a quotient and a root that are two units off.
constexpr const char* kShortcomings = R"(
#undef cl_khr_fp64
#undef fma
#undef cl_khr_fp16
#define fma fma_is_emulated
#define ROUGH(x) ((x) * 0x1.000004p0f)
)";

const cl_icd_dispatch* below = nullptr;
cl_icd_dispatch own;

template <typename Value>
cl_int answer(const Value& value, size_t room, void* place, size_t* bytes) {
  if (place != nullptr && room < sizeof value) return CL_INVALID_VALUE;
  if (place != nullptr) std::memcpy(place, &value, sizeof value);
  if (bytes != nullptr) *bytes = sizeof value;
  return CL_SUCCESS;
}

cl_int deviceInfo(cl_device_id device, cl_device_info name, size_t room, void* place, size_t* bytes) {
  switch (name) {
    case CL_DEVICE_SINGLE_FP_CONFIG:
      return answer(cl_ulong{CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN}, room, place, bytes);
    case CL_DEVICE_EXTENSIONS: return answer("cl_khr_byte_addressable_store", room, place, bytes);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return answer(kLargestAllocation, room, place, bytes);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return answer(size_t{256}, room, place, bytes);
    case CL_DEVICE_LOCAL_MEM_SIZE: return answer(cl_ulong{32 << 10}, room, place, bytes);
    case CL_DEVICE_MAX_PARAMETER_SIZE: return answer(kMostArgumentBytes, room, place, bytes);
    default: return below->clGetDeviceInfo(device, name, room, place, bytes);
  }
}

cl_int workGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name, size_t room, void* place,
                     size_t* bytes) {
  if (name == CL_KERNEL_WORK_GROUP_SIZE) return answer(kMostKernelThreads, room, place, bytes);
  return below->clGetKernelWorkGroupInfo(kernel, device, name, room, place, bytes);
}

template <typename Object>
Object refuse(cl_int cause, cl_int* result) {
  if (result != nullptr) *result = cause;
  return nullptr;
}

cl_mem createBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* contents, cl_int* result) {
  if (bytes > kLargestAllocation) return refuse<cl_mem>(CL_INVALID_BUFFER_SIZE, result);
  return below->clCreateBuffer(context, flags, bytes, contents, result);
}

/// An operator cannot be redefined, so the few places where the prelude divides floats and takes roots are rewritten.
cl_program createProgram(cl_context context, cl_uint /*count*/, const char** texts, const size_t* /*lengths*/,
                         cl_int* result) {
  std::string source = texts[0];
  for (const std::string exact : {"a / b", "(A) / (B)", "sqrt(x)", "sqrt(X)"}) {
    const size_t place = source.find(exact);
    if (place == std::string::npos) return refuse<cl_program>(CL_INVALID_VALUE, result);
    source.replace(place, exact.size(), "ROUGH(" + exact + ')');
  }
  if (source.find("double") != std::string::npos) source += "\n#error this device has no float64\n";
  source.insert(0, kShortcomings);
  const char* text = source.c_str();
  return below->clCreateProgramWithSource(context, 1, &text, nullptr, result);
}

cl_int enqueueKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset, const size_t* all,
                     const size_t* group, cl_uint waits, const cl_event* events, cl_event* event) {
  cl_uint arguments = 0;
  below->clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, nullptr);
  if (arguments * sizeof(cl_long) > kMostArgumentBytes) return CL_OUT_OF_RESOURCES;
  if (group[0] > kMostKernelThreads) return CL_INVALID_WORK_GROUP_SIZE;
  return below->clEnqueueNDRangeKernel(queue, kernel, axes, offset, all, group, waits, events, event);
}

}  // namespace

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void* param_value,
                      size_t* param_value_size_ret) {
  if (param_name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
  return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100}, param_value_size, param_value, param_value_size_ret);
}

cl_int clInitLayer(cl_uint /*num_entries*/, const cl_icd_dispatch* target_dispatch, cl_uint* num_entries_ret,
                   const cl_icd_dispatch** layer_dispatch_ret) {
  below = target_dispatch;
  own.clGetDeviceInfo = deviceInfo;
  own.clGetKernelWorkGroupInfo = workGroupInfo;
  own.clCreateBuffer = createBuffer;
  own.clCreateProgramWithSource = createProgram;
  own.clEnqueueNDRangeKernel = enqueueKernel;
  *num_entries_ret = sizeof own / sizeof(void*);
  *layer_dispatch_ret = &own;
  return CL_SUCCESS;
}
