// Linux and Android. Older C libraries have no functions for some of these system calls, nor names for their flags.
#pragma once

#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>

#include "../cpu_quota.hpp"
#include "posix.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only platform.cpp includes this.
namespace ingot::runtime_v1::platform {

const char* machineSuffix() { return ""; }

std::string cacheFolder() {
  const std::string chosen = folderBelow("XDG_CACHE_HOME", "");
  return chosen.empty() ? folderBelow("HOME", "/.cache") : chosen;
}

bool clearPages(void* memory, size_t bytes) {
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return madvise(memory, bytes, MADV_DONTNEED) == 0;
}

void returnFreedPages() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

/// The loader knows a library by its path, which holds the descriptor's number, so that stays taken.
Library openLibraryInMemory(std::string_view contents) {
  constexpr unsigned kCloseOnExec = 1;
  const auto copy = static_cast<int>(syscall(SYS_memfd_create, "ingot-kernels", kCloseOnExec));
  if (!writeWhole(copy, contents)) return {nullptr, std::strerror(errno), copy};
  char path[32];
  std::snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  Library library = openLibrary(path);
  library.copy = copy;
  return library;
}

bool requestTiles() {
#ifdef __x86_64__
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

bool hasArmFeature(std::string_view feature) {
  enum Bit : uint8_t { kAsimdHp = 10, kAsimdDp = 20, kI8mm = 13 };
  const auto has = [](unsigned long word, Bit bit) { return ((getauxval(word) >> bit) & 1) != 0; };
  if (feature == "dotprod") return has(AT_HWCAP, kAsimdDp);
  if (feature == "i8mm") return has(AT_HWCAP2, kI8mm);
  return feature == "fullfp16" && has(AT_HWCAP, kAsimdHp);
}

int32_t usableProcessors() {
  cpu_set_t usable;
  return sched_getaffinity(0, sizeof usable, &usable) == 0 ? std::min(CPU_COUNT(&usable), cpuQuota()) : 1;
}

uint64_t randomBits() {
  constexpr unsigned kWithoutBlocking = 1;
  uint64_t bits = 0;
  return syscall(SYS_getrandom, &bits, sizeof bits, kWithoutBlocking) == sizeof bits ? bits : 0;
}

}  // namespace ingot::runtime_v1::platform
// NOLINTEND(misc-definitions-in-headers)
