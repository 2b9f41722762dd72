#include "backends/cpu/target.hpp"

#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <ranges>

#include "backends/llvm/triple.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "runtime_stub/runtime/platform.hpp"

namespace ingot {
namespace {

struct Level {
  std::string name;
  /// Beyond those of the level before.
  std::vector<std::string> features;
  int vectorBytes;
  int vectorRegisters;
  std::string dotFeature;
};

const std::vector<Level> kX86Levels = {
    {"x86-64-v2", {"sse4.2"}, 16, 16},
    {"x86-64-v3", {"avx", "avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe"}, 32, 16, "avxvnni"},
    {"x86-64-v4", {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}, 64, 32, "avx512vnni"},
};

std::vector<std::string> x86Features(const std::string& cpu) {
  llvm::StringMap<bool> has;
  if (cpu.empty()) {
    has = llvm::sys::getHostCPUFeatures();
  } else if (llvm::X86::parseArchX86(cpu, true) != llvm::X86::CK_None) {
    llvm::SmallVector<llvm::StringRef> named;
    llvm::X86::getFeaturesForCPU(cpu, named);
    // LLVM's list leaves out what its entries imply, as AVX2 does AVX.
    for (const llvm::StringRef feature : named) {
      has[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, true, has);
    }
  } else {
    throw UserError(text("unknown x86-64 processor ", quote(cpu)),
                    "pass --cpu x86-64-v3 for AVX2, or x86-64-v4 for AVX-512");
  }
  std::vector<std::string> features;
  for (const auto& feature : has) {
    if (feature.getValue()) features.push_back(feature.getKey().str());
  }
  return features;
}

CpuTarget x86Target(const std::string& triple, const std::string& cpu) {
  const std::vector<std::string> available = x86Features(cpu);
  CpuTarget target{.triple = triple,
                   .tuning = cpu.empty() ? llvm::sys::getHostCPUName().str() : cpu,
                   .processor = platformOf(triple)};
  kernel::Target& processor = target.processor;
  for (const Level& level : kX86Levels) {
    if (!std::ranges::all_of(level.features, [&](const auto& feature) { return contains(available, feature); })) break;
    target.level = level.name;
    target.features = concatenated(target.features, level.features);
    processor.vectorBytes = level.vectorBytes;
    processor.vectorRegisters = level.vectorRegisters;
    target.dotFeature = contains(available, level.dotFeature) ? level.dotFeature : "";
  }
  if (target.level.empty()) {
    throw UserError(text("the processor ", quote(target.tuning), " lacks SSE4.2"),
                    "pass --cpu x86-64-v2 or a later one");
  }
  processor.multipliesBytes = true;
  processor.fusesMultiplyAdds = contains(target.features, "fma");
  processor.convertsHalves = processor.multipliesHalves = contains(target.features, "f16c");
  if (target.level != kX86Levels.back().name) return target;
  processor.multipliesBfloats = contains(available, "avx512bf16");
  // The runtime knows only Linux's way to ask for the registers.
  processor.multipliesBlocks = contains(available, "amx-int8") && contains(available, "amx-bf16") &&
                               processor.system == kernel::System::Linux &&
                               (!cpu.empty() || runtime_v1::platform::requestTiles());
  if (contains(available, "avx512fp16")) target.halfFeature = "avx512fp16";
  return target;
}

CpuTarget armTarget(const std::string& triple, const std::string& cpu, bool isHost) {
  const auto known = llvm::AArch64::parseCpu(cpu.empty() ? "generic" : cpu);
  if (!known) {
    throw UserError(text("unknown AArch64 processor ", quote(cpu)), "leave out --cpu, or pass one such as cortex-a76");
  }
  CpuTarget target{triple, "generic", known->Name.str(), {}, platformOf(triple)};
  target.processor.vectorRegisters = 32;
  target.processor.fusesMultiplyAdds = true;
  target.processor.convertsHalves = target.processor.multipliesHalves = target.processor.multipliesByLane = true;
  const auto take = [&](std::string& feature, llvm::AArch64::ArchExtKind extension, const char* name) {
    const bool present = cpu.empty() && isHost ? llvm::sys::getHostCPUFeatures().lookup(name)
                                               : known->getImpliedExtensions().test(extension);
    if (present) feature = name;
  };
  take(target.dotFeature, llvm::AArch64::AEK_DOTPROD, "dotprod");
  take(target.dotFeature, llvm::AArch64::AEK_I8MM, "i8mm");
  take(target.halfFeature, llvm::AArch64::AEK_FP16, "fullfp16");
  target.processor.multipliesBytes = !target.dotFeature.empty();
  return target;
}

/// Greater for a target that asks more of a processor.
auto rankOf(const CpuTarget& target) {
  return std::tuple(target.features.size(), target.dotFeature, target.processor.multipliesBfloats, target.halfFeature,
                    target.processor.multipliesBlocks);
}

}  // namespace

CpuTarget CpuTarget::named(const std::string& triple, const std::string& cpu) {
  const llvm::Triple wanted(canonicalTriple(triple));
  requireMachineCode(wanted.str(), "pass --target c, and build the kernels with your own compiler");
  const bool isHost = wanted.getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
  if (wanted.getArch() == llvm::Triple::x86_64)
    return x86Target(wanted.str(), cpu.empty() && !isHost ? "x86-64-v3" : cpu);
  return armTarget(wanted.str(), cpu.empty() && wanted.isMacOSX() ? "apple-m1" : cpu, isHost && !wanted.isAndroid());
}

CpuTarget CpuTarget::webAssembly() {
  CpuTarget target{kWasmTriple, "generic", "generic", {}, platformOf(kWasmTriple)};
  target.processor.multipliesBytes = true;
  return target;
}

std::vector<CpuTarget> CpuTarget::listed(const std::string& triple, const std::string& cpus) {
  if (cpus.empty()) return {named(triple, cpus)};
  std::vector<CpuTarget> targets;
  for (const auto part : std::views::split(cpus, ',')) {
    if (part.empty()) throw UserError(text("--cpu ", quote(cpus), " has an empty name"));
    const CpuTarget target = named(triple, {part.begin(), part.end()});
    if (std::ranges::none_of(targets, [&](const CpuTarget& other) { return rankOf(other) == rankOf(target); }))
      targets.push_back(target);
  }
  std::ranges::sort(targets, std::greater(), rankOf);
  return targets;
}

}  // namespace ingot
