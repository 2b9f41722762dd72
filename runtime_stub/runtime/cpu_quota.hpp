#pragma once

#include <cstdint>

namespace ingot::runtime_v1 {

/// On Linux: how many processors' time this process's cgroups allow it, rounded up; INT32_MAX if they set no limit.
/// `root` is the folder that holds proc/ and sys/.
int32_t cpuQuota(const char* root = "");

}  // namespace ingot::runtime_v1
