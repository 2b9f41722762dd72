// What the runtime asks of the operating system. Each has one file in platform/. Paths are in UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ingot::runtime_v1::platform {

/// What follows the architecture in the name of a machine whose kernels need this system's conventions.
const char* machineSuffix();

/// As std::filesystem takes it.
#ifdef _WIN32
std::wstring nativePath(const std::string& path);
#else
inline std::string nativePath(const std::string& path) { return path; }
#endif

/// Maps a whole file to be read, or fails with INGOT_BAD_PACKAGE or INGOT_OUT_OF_RESOURCES. An empty one gives nothing.
std::string_view mapFile(const char* path);
void unmapFile(std::string_view contents);
/// Where a user's programs keep what they can make again; empty if there is no such place.
std::string cacheFolder();

inline constexpr size_t kHugePageBytes = 2 << 20;
/// `bytes` is a multiple of the alignment. At kHugePageBytes it asks for such pages. Null if there is no room.
void* allocate(size_t bytes, size_t alignment);
void release(void* memory);
/// Has whole huge pages read as zeros, and take memory only where they are written to. Says whether it could.
bool clearPages(void* memory, size_t bytes);
/// Has the allocator give the pages of freed blocks back to the system.
void returnFreedPages();

struct Library {
  /// Null if it did not open. `failure` then says why, until this thread asks the system anything else.
  void* handle = nullptr;
  const char* failure = "";
  /// Of one that was opened from memory, whatever the system needs to remove its copy; otherwise -1.
  int copy = -1;
};
/// A bare name is looked for where the system keeps libraries.
Library openLibrary(const char* path);
Library openLibraryInMemory(std::string_view contents);
/// Null if it has none.
void* findSymbol(const Library& library, const char* symbol);
void closeLibrary(const Library& library);

/// Whether this process may use AMX's registers.
bool requestTiles();
/// Whether an Arm processor has an extension, by LLVM's name.
bool hasArmFeature(std::string_view feature);
/// How many processors this process can keep busy.
int32_t usableProcessors();
/// 0 if the system has none to give yet.
uint64_t randomBits();
/// As pthread_atfork, on a system that forks.
void aroundForks(void (*before)(), void (*inParent)(), void (*inChild)());

}  // namespace ingot::runtime_v1::platform
