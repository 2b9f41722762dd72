#pragma once

#include <string>
#include <vector>

#include "codegen/ir/target.hpp"

namespace ingot {

/// A processor to compile for. Code uses only the instructions of its level, such as x86-64-v3, so that a package runs
/// on as many machines as it can and the runtime can check what it needs.
struct CpuTarget {
  std::string triple;
  std::string level;
  /// The processor whose timings guide instruction selection.
  std::string tuning;
  std::vector<std::string> features;
  kernel::Target processor;
  /// The extension that multiplies bytes, if it has one. Only a package that does so needs it.
  std::string dotFeature;
  /// Likewise the one that multiplies and adds float16.
  std::string halfFeature;

  /// Empty names mean this machine.
  static CpuTarget named(const std::string& triple, const std::string& cpu);
  /// With vectors of 128 bits.
  static CpuTarget webAssembly();
  bool isWebAssembly() const { return processor.objectFormat == kernel::ObjectFormat::Wasm; }
  /// One for each level among names with commas between, the highest first.
  static std::vector<CpuTarget> listed(const std::string& triple, const std::string& cpus);
};

}  // namespace ingot
