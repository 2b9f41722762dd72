#pragma once

#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <malloc.h>
#include <windows.h>

#include <algorithm>
#include <bitset>
#include <random>

#include "../failure.hpp"
#include "../platform.hpp"

// NOLINTBEGIN(misc-definitions-in-headers): only platform.cpp includes this.
namespace ingot::runtime_v1::platform {

/// A path from `argv` or from `path::string()` is in the program's code page, where an accent is not valid UTF-8.
std::wstring nativePath(const std::string& given) {
  const char* const path = given.c_str();
  const UINT page = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, nullptr, 0) > 0 ? CP_UTF8 : CP_ACP;
  std::wstring wide(std::max(MultiByteToWideChar(page, 0, path, -1, nullptr, 0), 1) - 1, 0);
  MultiByteToWideChar(page, 0, path, -1, wide.data(), static_cast<int>(wide.size() + 1));
  return wide;
}

inline std::string narrowed(const wchar_t* wide) {
  std::string text(std::max(WideCharToMultiByte(CP_UTF8, 0, wide, -1, nullptr, 0, nullptr, nullptr), 1) - 1, 0);
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, text.data(), static_cast<int>(text.size() + 1), nullptr, nullptr);
  return text;
}

inline std::string describe(DWORD error) {
  constexpr DWORD kInOneLine =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  wchar_t words[256] = {};
  FormatMessageW(kInOneLine, nullptr, error, 0, words, 256, nullptr);
  return narrowed(words) + "(error " + std::to_string(error) + ')';
}

inline const char* kept(const std::string& text) {
  // MinGW cannot safely destroy a thread's objects.
  thread_local char latest[1024];
  latest[text.copy(latest, sizeof latest - 1)] = 0;
  return latest;
}

const char* machineSuffix() { return "-windows"; }

std::string_view mapFile(const char* path) {
  HANDLE file = CreateFileW(nativePath(path).c_str(), GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, nullptr,
                            OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (file == INVALID_HANDLE_VALUE) fail(INGOT_BAD_PACKAGE, "%s: %s", path, describe(GetLastError()).c_str());
  LARGE_INTEGER bytes{};
  GetFileSizeEx(file, &bytes);
  HANDLE mapping = CreateFileMappingW(file, nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* const view = mapping != nullptr ? MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0) : nullptr;
  const DWORD error = GetLastError();
  if (mapping != nullptr) CloseHandle(mapping);
  CloseHandle(file);
  if (view == nullptr && bytes.QuadPart > 0) {
    fail(error == ERROR_NOT_ENOUGH_MEMORY ? INGOT_OUT_OF_RESOURCES : INGOT_BAD_PACKAGE, "%s cannot be mapped: %s", path,
         describe(error).c_str());
  }
  return {static_cast<const char*>(view), static_cast<size_t>(bytes.QuadPart)};
}

void unmapFile(std::string_view contents) { UnmapViewOfFile(contents.data()); }

std::string cacheFolder() {
  wchar_t folder[MAX_PATH] = {};
  return GetEnvironmentVariableW(L"LOCALAPPDATA", folder, MAX_PATH) < MAX_PATH ? narrowed(folder) : "";
}

/// Large pages need a privilege that programs rarely have.
void* allocate(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, std::min<size_t>(alignment, 4096)); }

void release(void* memory) { _aligned_free(memory); }

bool clearPages(void* /*memory*/, size_t /*bytes*/) { return false; }

void returnFreedPages() {}

inline Library openWide(const std::wstring& path) {
  HMODULE module = LoadLibraryW(path.c_str());
  return {module, module == nullptr ? kept(describe(GetLastError())) : ""};
}

Library openLibrary(const char* path) {
  std::wstring wide = nativePath(path);
  // The loader would look for a relative path in each folder of its search path.
  if (wide.find_first_of(L"/\\") != std::wstring::npos) {
    std::wstring whole(GetFullPathNameW(wide.c_str(), 0, nullptr, nullptr), 0);
    whole.resize(GetFullPathNameW(wide.c_str(), static_cast<DWORD>(whole.size()), whole.data(), nullptr));
    wide = whole;
  }
  Library library = openWide(wide);
  if (library.handle == nullptr) library.failure = kept(std::string(path) + ": " + library.failure);
  return library;
}

Library openLibraryInMemory(std::string_view contents) {
  wchar_t folder[MAX_PATH + 1] = {};
  wchar_t path[MAX_PATH] = {};
  if (GetTempPathW(MAX_PATH + 1, folder) == 0 || GetTempFileNameW(folder, L"ing", 0, path) == 0)
    return {nullptr, kept(describe(GetLastError()))};
  HANDLE file = CreateFileW(path, GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, FILE_ATTRIBUTE_TEMPORARY, nullptr);
  DWORD written = 0;
  const bool isWhole = WriteFile(file, contents.data(), static_cast<DWORD>(contents.size()), &written, nullptr) != 0;
  const DWORD error = GetLastError();
  CloseHandle(file);
  Library library = isWhole ? openWide(path) : Library{nullptr, kept(describe(error))};
  if (library.handle == nullptr) DeleteFileW(path);
  library.copy = 0;
  return library;
}

void* findSymbol(const Library& library, const char* symbol) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library.handle), symbol));
}

void closeLibrary(const Library& library) {
  auto* const module = static_cast<HMODULE>(library.handle);
  if (module == nullptr) return;
  wchar_t path[MAX_PATH] = {};
  const bool isCopy = library.copy >= 0 && GetModuleFileNameW(module, path, MAX_PATH) > 0;
  FreeLibrary(module);
  if (isCopy) DeleteFileW(path);
}

bool requestTiles() { return false; }

bool hasArmFeature(std::string_view /*feature*/) { return false; }

int32_t usableProcessors() {
  DWORD_PTR own = 0;
  DWORD_PTR all = 0;
  GetProcessAffinityMask(GetCurrentProcess(), &own, &all);
  return std::max(static_cast<int32_t>(std::bitset<64>(own).count()), 1);
}

uint64_t randomBits() {
  std::random_device device;
  return (uint64_t{device()} << 32) | device();
}

void aroundForks(void (* /*before*/)(), void (* /*inParent*/)(), void (* /*inChild*/)()) {}

}  // namespace ingot::runtime_v1::platform
// NOLINTEND(misc-definitions-in-headers)
