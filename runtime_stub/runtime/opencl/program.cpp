#include "program.hpp"

#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "../failure.hpp"

namespace ingot::runtime_v1::opencl {
namespace {

/// The language is 1.2 by default. Naming it would have PoCL hide the functions for images.
std::string flagsFor(DeviceId device) {
  const bool roundsCorrectly =
      (driver().deviceInfo.value<uint64_t>(device, kDeviceSingleFpConfig) & kFpCorrectlyRoundedDivideSqrt) != 0;
  return std::string("-w") + (roundsCorrectly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

std::string cacheNameFor(DeviceId device, const std::string& flags, const std::string& source) {
  std::string maker = flags;
  for (const Query query : {kDeviceName, kDeviceVersion, kDriverVersion})
    maker += '\n' + driver().deviceInfo.text(device, query);
  char name[48];
  std::snprintf(name, sizeof name, "/%016" PRIx64 "-%016" PRIx64 ".bin", format::checksum(maker.data(), maker.size()),
                format::checksum(source.data(), source.size()));
  return name;
}

/// The file is a checksum and then the binary: a driver may crash on a damaged one.
Owned<Program> loadBinary(Context context, DeviceId device, const std::string& flags, const std::string& file) {
  std::error_code error;
  const uintmax_t fileBytes = std::filesystem::file_size(file, error);
  uint64_t checksum = 0;
  if (error || fileBytes <= sizeof checksum) return nullptr;
  const size_t bytes = fileBytes - sizeof checksum;
  std::string binary(bytes, 0);
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(&checksum), sizeof checksum)
      .read(binary.data(), bytes);
  if (format::checksum(binary.data(), bytes) != checksum) return nullptr;

  const char* start = binary.data();
  Owned<Program> program(
      driver().createProgramWithBinary.attempt(context, 1, &device, &bytes, &start, nullptr, nullptr));
  if (program && driver().buildProgram.attempt(program.get(), 1, &device, flags.c_str(), nullptr, nullptr) != kSuccess)
    program.reset();
  return program;
}

std::string binaryOf(Program program, DeviceId device) {
  const auto devices = driver().programInfo.list<DeviceId>(program, kProgramDevices);
  const auto sizes = driver().programInfo.list<size_t>(program, kProgramBinarySizes);
  const size_t position = std::find(devices.begin(), devices.end(), device) - devices.begin();
  if (position >= sizes.size()) return "";
  std::string binary(sizes[position], 0);
  std::vector<char*> places(sizes.size());
  places[position] = binary.data();
  driver().programInfo(program, kProgramBinaries, places.size() * sizeof(char*), static_cast<void*>(places.data()),
                       nullptr);
  return binary;
}

/// Under another name first, so that no process reads a part of it.
void storeBinary(const std::string& binary, const std::string& file) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(file).parent_path(), ignored);
  std::string partial = file + ".XXXXXX";
  const int descriptor = mkstemp(partial.data());
  if (descriptor < 0) return;
  close(descriptor);
  const uint64_t checksum = format::checksum(binary.data(), binary.size());
  const bool isWhole = std::ofstream(partial, std::ios::binary)
                           .write(reinterpret_cast<const char*>(&checksum), sizeof checksum)
                           .write(binary.data(), binary.size())
                           .flush()
                           .good();
  if (!isWhole || std::rename(partial.c_str(), file.c_str()) != 0) std::remove(partial.c_str());
}

}  // namespace

std::string usualCacheFolder() {
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && *cache == '/')
    return cache + std::string("/ingot/opencl");
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? home + std::string("/.cache/ingot/opencl") : "";
}

Owned<Program> buildProgram(Context context, DeviceId device, const std::string& source, const char* name,
                            const std::string& cacheFolder) {
  const std::string flags = flagsFor(device);
  const std::string file = cacheFolder.empty() ? "" : cacheFolder + cacheNameFor(device, flags, source);
  if (Owned<Program> cached = loadBinary(context, device, flags, file)) return cached;

  const char* text = source.c_str();
  Owned<Program> program(driver().createProgramWithSource(context, 1, &text, nullptr));
  if (const Result result = driver().buildProgram.attempt(program.get(), 1, &device, flags.c_str(), nullptr, nullptr);
      result != kSuccess) {
    failWith(result, (std::string(name) +
                      " does not build: " + driver().programBuildInfo.text(program.get(), device, kProgramBuildLog))
                         .c_str());
  }
  try {
    if (!file.empty()) storeBinary(binaryOf(program.get(), device), file);
  } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): some drivers give no binaries.
  }
  return program;
}

}  // namespace ingot::runtime_v1::opencl
