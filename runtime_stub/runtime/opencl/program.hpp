#pragma once

#include <string>

#include "driver.hpp"

namespace ingot::runtime_v1::opencl {

/// Where binaries go if an application names no folder; empty if the user has none.
std::string usualCacheFolder();

/// Builds `source`, or loads what an earlier build by the same device and driver left in `cacheFolder`. A cache that is
/// damaged or cannot be written costs only time.
Owned<Program> buildProgram(Context context, DeviceId device, const std::string& source, const char* name,
                            const std::string& cacheFolder);

}  // namespace ingot::runtime_v1::opencl
