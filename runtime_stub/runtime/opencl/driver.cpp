#include "driver.hpp"

#include <cstdio>
#include <mutex>

#include "../failure.hpp"

namespace ingot::runtime_v1::opencl {
namespace {

/// A driver may report from a thread of its own.
std::mutex reportMutex;
char report[512];

const char* nameOf(Result result) {
  switch (result) {
    case -1: return "CL_DEVICE_NOT_FOUND";
    case -2: return "CL_DEVICE_NOT_AVAILABLE";
    case -3: return "CL_COMPILER_NOT_AVAILABLE";
    case -4: return "CL_MEM_OBJECT_ALLOCATION_FAILURE";
    case -5: return "CL_OUT_OF_RESOURCES";
    case -6: return "CL_OUT_OF_HOST_MEMORY";
    case -8: return "CL_MEM_COPY_OVERLAP";
    case -10: return "CL_IMAGE_FORMAT_NOT_SUPPORTED";
    case -11: return "CL_BUILD_PROGRAM_FAILURE";
    case -14: return "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST";
    case -30: return "CL_INVALID_VALUE";
    case -33: return "CL_INVALID_DEVICE";
    case -34: return "CL_INVALID_CONTEXT";
    case -36: return "CL_INVALID_COMMAND_QUEUE";
    case -38: return "CL_INVALID_MEM_OBJECT";
    case -39: return "CL_INVALID_IMAGE_FORMAT_DESCRIPTOR";
    case -40: return "CL_INVALID_IMAGE_SIZE";
    case -42: return "CL_INVALID_BINARY";
    case -43: return "CL_INVALID_BUILD_OPTIONS";
    case -45: return "CL_INVALID_PROGRAM_EXECUTABLE";
    case -46: return "CL_INVALID_KERNEL_NAME";
    case -48: return "CL_INVALID_KERNEL";
    case -49: return "CL_INVALID_ARG_INDEX";
    case -50: return "CL_INVALID_ARG_VALUE";
    case -51: return "CL_INVALID_ARG_SIZE";
    case -52: return "CL_INVALID_KERNEL_ARGS";
    case -54: return "CL_INVALID_WORK_GROUP_SIZE";
    case -55: return "CL_INVALID_WORK_ITEM_SIZE";
    case -59: return "CL_INVALID_OPERATION";
    case -61: return "CL_INVALID_BUFFER_SIZE";
    case -63: return "CL_INVALID_GLOBAL_WORK_SIZE";
    default: return "OpenCL error";
  }
}

/// It found no room for a memory object, on the host or in one allocation.
bool lacksMemory(Result result) { return result == -4 || result == -6 || result == -61; }

}  // namespace

const Driver& driver() {
  static const Driver opened;
  return opened;
}

void remember(const char* message, const void* /*detail*/, size_t /*bytes*/, void* /*context*/) {
  const std::lock_guard lock(reportMutex);
  std::snprintf(report, sizeof report, ": %s", message);
}

void failWith(Result result, const char* what) {
  const std::lock_guard lock(reportMutex);
  const std::string words = report;
  *report = 0;
  fail(lacksMemory(result) ? INGOT_OUT_OF_RESOURCES : INGOT_DEVICE_FAILURE, "%s: %s (%d)%s", what, nameOf(result),
       result, words.c_str());
}

}  // namespace ingot::runtime_v1::opencl
