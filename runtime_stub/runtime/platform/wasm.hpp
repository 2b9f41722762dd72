// WebAssembly has no files and no libraries: the host puts a package's files in memory, and the kernels are linked in.
#pragma once

#include <cstdlib>

#include "../failure.hpp"
#include "../platform.hpp"

extern "C" {
[[clang::import_module("host"), clang::import_name("processors")]] int32_t hostProcessors();
[[clang::import_module("host"), clang::import_name("randomBits")]] uint64_t hostRandomBits();
}

// NOLINTBEGIN(misc-definitions-in-headers): only platform.cpp includes this.
namespace ingot::runtime_v1::platform {

const char* machineSuffix() { return ""; }

std::string_view mapFile(const char* path) { fail(INGOT_BAD_PACKAGE, "%s is not in memory", path); }
void unmapFile(std::string_view /*contents*/) {}
std::string cacheFolder() { return ""; }

void* allocate(size_t bytes, size_t /*alignment*/) { return std::aligned_alloc(INGOT_ALIGNMENT, bytes); }
void release(void* memory) { std::free(memory); }
bool clearPages(void* /*memory*/, size_t /*bytes*/) { return false; }
void returnFreedPages() {}

Library openLibrary(const char* /*path*/) { return {nullptr, "WebAssembly has no libraries"}; }
Library openLibraryInMemory(std::string_view /*contents*/) { return openLibrary(""); }
void* findSymbol(const Library& /*library*/, const char* /*symbol*/) { return nullptr; }
void closeLibrary(const Library& /*library*/) {}

bool requestTiles() { return false; }
bool hasArmFeature(std::string_view /*feature*/) { return false; }
int32_t usableProcessors() { return hostProcessors(); }
uint64_t randomBits() { return hostRandomBits(); }
void aroundForks(void (* /*before*/)(), void (* /*inParent*/)(), void (* /*inChild*/)()) {}

}  // namespace ingot::runtime_v1::platform
// NOLINTEND(misc-definitions-in-headers)
