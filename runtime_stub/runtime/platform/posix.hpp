// What Linux, Android and macOS have in common.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "../failure.hpp"
#include "../platform.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only platform.cpp includes this.
namespace ingot::runtime_v1::platform {

inline void preferHugePages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

inline bool writeWhole(int descriptor, std::string_view contents) {
  return descriptor >= 0 && static_cast<size_t>(write(descriptor, contents.data(), contents.size())) == contents.size();
}

/// The variable's value and then `rest`, if that is an absolute path.
inline std::string folderBelow(const char* variable, const char* rest) {
  const char* const folder = std::getenv(variable);
  return folder != nullptr && *folder == '/' ? std::string(folder) + rest : "";
}

std::string_view mapFile(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) fail(INGOT_BAD_PACKAGE, "%s: %s", path, std::strerror(errno));
  struct stat status = {};
  const size_t bytes = fstat(file, &status) == 0 ? status.st_size : 0;
  void* const mapping = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  const int error = errno;
  close(file);
  if (bytes == 0) return {};
  if (mapping == MAP_FAILED) {
    fail(error == ENOMEM ? INGOT_OUT_OF_RESOURCES : INGOT_BAD_PACKAGE, "%s cannot be mapped: %s", path,
         std::strerror(error));
  }
  // A file that is not cached yet is then read into huge pages, where the file system has them.
  preferHugePages(mapping, bytes);
  return {static_cast<const char*>(mapping), bytes};
}

void unmapFile(std::string_view contents) { munmap(const_cast<char*>(contents.data()), contents.size()); }

void* allocate(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) return nullptr;
  if (alignment == kHugePageBytes) preferHugePages(memory, bytes);
  return memory;
}

void release(void* memory) { std::free(memory); }

Library openLibrary(const char* path) {
  void* const handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return {handle, handle == nullptr ? dlerror() : ""};
}

void* findSymbol(const Library& library, const char* symbol) { return dlsym(library.handle, symbol); }

void closeLibrary(const Library& library) {
  if (library.handle != nullptr) dlclose(library.handle);
  if (library.copy >= 0) close(library.copy);
}

void aroundForks(void (*before)(), void (*inParent)(), void (*inChild)()) { pthread_atfork(before, inParent, inChild); }

}  // namespace ingot::runtime_v1::platform
// NOLINTEND(misc-definitions-in-headers)
