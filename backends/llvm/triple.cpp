#include "backends/llvm/triple.hpp"

#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using kernel::ObjectFormat;
using kernel::System;
using llvm::Triple;

constexpr const char* kUsualTriples =
    "pass --triple x86_64-linux-gnu, aarch64-linux-gnu, aarch64-linux-android, arm64-apple-macos, "
    "x86_64-pc-windows-msvc or x86_64-w64-windows-gnu";

System systemOf(const Triple& triple) {
  if (triple.isAndroid()) return System::Android;
  if (triple.isOSLinux()) return System::Linux;
  if (triple.isWindowsMSVCEnvironment() || triple.isWindowsGNUEnvironment()) return System::Windows;
  if (triple.isMacOSX()) return System::MacOs;
  return triple.getOS() == Triple::UnknownOS ? System::None : System::Other;
}

ObjectFormat objectFormatOf(const Triple& triple) {
  switch (triple.getObjectFormat()) {
    case Triple::ELF: return ObjectFormat::Elf;
    case Triple::COFF: return ObjectFormat::Coff;
    case Triple::MachO: return ObjectFormat::MachO;
    case Triple::Wasm: return ObjectFormat::Wasm;
    default: return ObjectFormat::Other;
  }
}

/// Its variants have other calling conventions.
bool isPlainArm(const Triple& triple) {
  return triple.getArch() == Triple::aarch64 && !triple.isArm64e() && !triple.isWindowsArm64EC();
}

/// Empty if a package can work there.
std::string obstacleIn(const Triple& triple) {
  if (triple.getArch() == Triple::UnknownArch) return "its architecture is unknown";
  if (!triple.isLittleEndian()) return "packages are little-endian";
  if (triple.isArch16Bit() || triple.isGPU() || triple.isSPIROrSPIRV() || triple.isBPF())
    return "it cannot run the runtime";
  const System system = systemOf(triple);
  if (system == System::None || system == System::Other) return "the runtime is for Linux, Android, Windows and macOS";
  const ObjectFormat usual = system == System::Windows ? ObjectFormat::Coff
                             : system == System::MacOs ? ObjectFormat::MachO
                                                       : ObjectFormat::Elf;
  if (objectFormatOf(triple) != usual) return "its system does not use that format of object files";
  const bool isUsualProcessor = triple.getArch() == Triple::x86_64 || triple.getArch() == Triple::aarch64;
  if (usual != ObjectFormat::Elf && !isUsualProcessor) return "on that system the runtime is for 64-bit processors";
  return "";
}

}  // namespace

std::string canonicalTriple(const std::string& given) {
  const std::string architecture = given.empty() ? Triple(llvm::sys::getProcessTriple()).getArchName().str() : given;
  Triple triple(Triple::normalize(architecture.find('-') == std::string::npos ? architecture + "-linux-gnu" : given));
  if (triple.isWasm())
    throw UserError(text("cannot compile for ", quote(given), " by its triple"), "pass --target wasm");
  if (const std::string obstacle = obstacleIn(triple); !obstacle.empty())
    throw UserError(text("cannot compile for ", quote(given), ": ", obstacle), kUsualTriples);
  if (triple.getArch() == Triple::x86_64) triple.setArchName("x86_64");
  if (isPlainArm(triple)) triple.setArchName("aarch64");
  // Apple's linker warns of an object that names no version. This one is the first for Arm.
  if (triple.isMacOSX() && triple.getOSMajorVersion() == 0) triple.setOSName("macosx11.0.0");
  return triple.str();
}

bool hasMachineCode(const std::string& triple) {
  const Triple parsed(triple);
  const bool isArm = isPlainArm(parsed) && !parsed.isOSWindows();
  return (parsed.getArch() == Triple::x86_64 || isArm) && platformOf(triple).pointerBits == 64;
}

void requireMachineCode(const std::string& triple, const std::string& fix) {
  if (!hasMachineCode(triple)) throw UserError(text("cannot compile object files for ", quote(triple)), fix);
}

kernel::Target platformOf(const std::string& triple) {
  const Triple parsed(Triple::normalize(triple));
  // These have 64-bit registers and 32-bit pointers.
  const bool isNarrow = parsed.isX32() || parsed.getEnvironment() == Triple::GNUILP32;
  return {.system = systemOf(parsed),
          .objectFormat = objectFormatOf(parsed),
          .pointerBits = parsed.isArch32Bit() || isNarrow ? 32 : 64};
}

std::string machineNameOf(const std::string& triple) {
  const System system = platformOf(triple).system;
  const char* const suffix = system == System::Windows ? "-windows" : system == System::MacOs ? "-macos" : "";
  return triple.substr(0, triple.find('-')) + suffix;
}

std::string sharedObjectExtensionOf(const std::string& triple) {
  const System system = platformOf(triple).system;
  return system == System::Windows ? ".dll" : system == System::MacOs ? ".dylib" : ".so";
}

}  // namespace ingot
