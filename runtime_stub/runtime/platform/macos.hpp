#pragma once

#include <sys/sysctl.h>

#include <algorithm>

#include "posix.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only platform.cpp includes this.
namespace ingot::runtime_v1::platform {

/// 0 if the system has no such setting.
inline int32_t setting(const char* name) {
  int32_t value = 0;
  size_t bytes = sizeof value;
  return sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

const char* machineSuffix() { return "-macos"; }

std::string cacheFolder() { return folderBelow("HOME", "/Library/Caches"); }

bool clearPages(void* /*memory*/, size_t /*bytes*/) { return false; }

void returnFreedPages() {}

Library openLibraryInMemory(std::string_view contents) {
  std::string path = folderBelow("TMPDIR", "");
  path = (path.empty() ? "/tmp" : path) + "/ingot-kernels-XXXXXX";
  const int copy = mkstemp(path.data());
  Library library = writeWhole(copy, contents) ? openLibrary(path.c_str()) : Library{nullptr, std::strerror(errno)};
  library.copy = copy;
  unlink(path.c_str());
  return library;
}

bool requestTiles() { return false; }

bool hasArmFeature(std::string_view feature) {
  if (feature == "dotprod") return setting("hw.optional.arm.FEAT_DotProd") != 0;
  if (feature == "i8mm") return setting("hw.optional.arm.FEAT_I8MM") != 0;
  return feature == "fullfp16" && setting("hw.optional.neon_fp16") != 0;
}

/// The efficiency cores are left out: each launch would end by waiting for them.
int32_t usableProcessors() {
  const int32_t fast = setting("hw.perflevel0.logicalcpu");
  return fast > 0 ? fast : std::max(setting("hw.logicalcpu"), 1);
}

uint64_t randomBits() {
  uint64_t bits = 0;
  arc4random_buf(&bits, sizeof bits);
  return bits;
}

}  // namespace ingot::runtime_v1::platform
// NOLINTEND(misc-definitions-in-headers)
