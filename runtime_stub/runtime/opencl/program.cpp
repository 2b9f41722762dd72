#include "program.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "../failure.hpp"

namespace ingot::runtime_v1::opencl {
namespace {

namespace fs = std::filesystem;

/// The language is 1.2 by default. Naming it would have PoCL hide the functions for images.
std::string flagsFor(DeviceId device) {
  const auto offered = driver().deviceInfo.value<uint64_t>(device, kDeviceSingleFpConfig);
  return std::string("-w") +
         ((offered & kFpCorrectlyRoundedDivideSqrt) != 0 ? " -cl-fp32-correctly-rounded-divide-sqrt"
                                                         : " -DROUNDS_ROUGHLY") +
         ((offered & kFpFma) != 0 ? "" : " -DEMULATES_FMA");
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
Owned<Program> loadBinary(Context context, DeviceId device, const std::string& flags, const fs::path& file) {
  std::error_code error;
  const uintmax_t fileBytes = fs::file_size(file, error);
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
void storeBinary(const std::string& binary, const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  const fs::path partial = fs::path(file).concat('.' + std::to_string(platform::randomBits()));
  const uint64_t checksum = format::checksum(binary.data(), binary.size());
  const bool isWhole = std::ofstream(partial, std::ios::binary)
                           .write(reinterpret_cast<const char*>(&checksum), sizeof checksum)
                           .write(binary.data(), binary.size())
                           .flush()
                           .good();
  if (isWhole) fs::rename(partial, file, error);
  fs::remove(partial, error);
}

}  // namespace

std::string usualCacheFolder() {
  const std::string folder = platform::cacheFolder();
  return folder.empty() ? "" : folder + "/ingot/opencl";
}

Owned<Program> buildProgram(Context context, DeviceId device, const std::string& source, const char* name,
                            const std::string& cacheFolder) {
  const std::string flags = flagsFor(device);
  const fs::path file(
      platform::nativePath(cacheFolder.empty() ? "" : cacheFolder + cacheNameFor(device, flags, source)));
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
