#include "common.hpp"

#include <algorithm>
#include <cctype>
#include <cinttypes>
#include <cstring>

#include "../failure.hpp"
#include "../kernel.hpp"

namespace ingot::runtime_v1 {
namespace {

/// In either case.
bool mentions(std::string_view name, std::string_view part) {
  const auto same = [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); };
  return std::search(name.begin(), name.end(), part.begin(), part.end(), same) != name.end();
}

}  // namespace

DriverLibrary::DriverLibrary(const char* title, std::initializer_list<const char*> files) : title_(title) {
  std::string cause;
  for (const char* file : files) {
    library_ = platform::openLibrary(file);
    if (library_.handle != nullptr) return;
    if (cause.empty()) cause = library_.failure;
  }
  fail(INGOT_UNSUPPORTED_MACHINE, "there is no %s driver: %s", title, cause.c_str());
}

void* DriverLibrary::find(const char* symbol) const { return platform::findSymbol(library_, symbol); }

void* DriverLibrary::require(const char* symbol) const {
  void* const function = find(symbol);
  if (function == nullptr) fail(INGOT_UNSUPPORTED_MACHINE, "the %s driver is too old: it lacks %s", title_, symbol);
  return function;
}

size_t chooseDevice(const char* title, const std::vector<std::string>& names, const char* wanted) {
  if (names.empty()) fail(INGOT_UNSUPPORTED_MACHINE, "there is no %s device", title);
  if (wanted == nullptr) return 0;
  // A longer number is part of a name, as in RTX 4090.
  const bool isNumber = *wanted != 0 && std::strlen(wanted) <= 2 && wanted[std::strspn(wanted, "0123456789")] == 0;
  std::string list;
  for (size_t k = 0; k < names.size(); ++k) {
    if (isNumber ? std::to_string(k) == wanted : mentions(names[k], wanted)) return k;
    list += (k == 0 ? "" : "; ") + std::to_string(k) + ": " + names[k];
  }
  fail(INGOT_UNSUPPORTED_MACHINE, "there is no %s device \"%s\"; this machine has %s", title, wanted, list.c_str());
}

uint32_t GpuDevice::gridOf(const format::Launch& launch, const Sizes& sizes) {
  const int64_t groups = sizes[launch.tasks];
  if (groups > INT32_MAX) {
    fail(INGOT_OUT_OF_RESOURCES, "launch %u needs %" PRId64 " work-groups, and a grid has at most %d", launch.number,
         groups, INT32_MAX);
  }
  return static_cast<uint32_t>(std::max<int64_t>(groups, 0));
}

void GpuDevice::requireWorkGroupsFit(int64_t mostThreads, int64_t mostScratchBytes) const {
  for (const format::Launch& launch : launches()) {
    const auto require = [&](int64_t needed, int64_t most, const char* what) {
      if (needed <= most) return;
      fail(INGOT_UNSUPPORTED_MACHINE, "launch %u needs %" PRId64 " %s in a work-group, and %s allows %" PRId64,
           launch.number, needed, what, description().name, most);
    };
    require(launch.threads, mostThreads, "threads");
    require(scratchBytesOf(launch), mostScratchBytes, "bytes of local memory");
  }
}

void GpuDevice::loadModule(const ingot_model_options& options) {
  const char* const name = schedule()[module().file];
  if (options.kernels != nullptr) {
    requireOwnKernels(*options.kernels, true);
    const auto* text = reinterpret_cast<const char*>(options.kernels + 1);
    for (uint32_t k = 0; k < moduleNumber(); ++k) text += std::strlen(text) + 1;
    build(text, name);
    return;
  }
  // The build comes first, since the driver can say where a file is damaged.
  const PackageFile file(options, name);
  build(std::string(file.contents()), file.path());
  file.requireChecksum(module().checksum);
}

}  // namespace ingot::runtime_v1
