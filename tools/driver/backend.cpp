#include "tools/driver/backend.hpp"

#include <charconv>

#include "backends/cpu/machine_code.hpp"
#include "backends/cuda/ptx.hpp"
#include "backends/opencl/source.hpp"
#include "codegen/gpu/generators.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/c_compiler.hpp"

namespace ingot {
namespace {

using kernel::Architecture;
using kernel::gpu::Gpu;

Backend::Generate generatorFor(const Gpu& gpu) {
  return [gpu](const Group& group, const FusedGraph& fused, const kernel::Chooser& chooser) {
    return kernel::gpu::generate(group, fused, gpu, chooser);
  };
}

Backend::Generate generatorFor(const CpuTarget& target) {
  return [target](const Group& group, const FusedGraph& fused, const kernel::Chooser& chooser) {
    return kernel::cpu::generate(group, fused, target.processor, chooser);
  };
}

std::string adaptForCpu(const hand_written::Source& source, const step::Launch& launch, size_t /*processor*/) {
  if (launch.threads != 1) throw UserError("on the CPU a task has one thread", "drop \"threads\"");
  return hand_written::adaptC(source);
}

void requireFixedLocalBytes(const step::Launch& launch) {
  if (!launch.scratchBytes.isConstant()) throw UserError("on a GPU \"local_bytes\" must be a constant");
}

Backend cpuBackend(const CompileOptions& options) {
  const std::vector<CpuTarget> targets = CpuTarget::listed(options.triple, options.cpu);
  return {OperandAccess::InPlace, mapped(targets, [](const CpuTarget& target) { return generatorFor(target); }),
          [targets, name = options.name](const auto& kernels) {
            CpuCode code = compileForCpu(kernels, targets, name);
            if (code.sharedObject.empty()) linkHandWritten(code, kernels, targets);
            return code;
          },
          adaptForCpu};
}

/// An architecture that Ingot knows nothing of gets vectors of 16 bytes, which a C compiler can always emulate.
Backend cBackend(const CompileOptions& options) {
  const bool isKnown =
      options.triple.empty() || options.triple.starts_with("x86_64") || options.triple.starts_with("aarch64");
  CpuTarget target = isKnown ? CpuTarget::named(options.triple, options.cpu) : CpuTarget{options.triple, "generic"};
  target.processor.convertsHalves = target.processor.multipliesBytes = false;
  target.processor.multipliesBfloats = target.processor.multipliesBlocks = false;
  return {OperandAccess::InPlace,
          {generatorFor(target)},
          [target, name = options.name](const auto& kernels) { return compileToC(kernels[0], target, name); },
          adaptForCpu};
}

Backend openClBackend() {
  return {OperandAccess::ByTiles,
          {generatorFor(Gpu{Architecture::OpenCl})},
          [](const auto& kernels) { return GpuCode{GpuCode::Api::OpenCl, {{"opencl", printOpenCl(kernels[0])}}}; },
          [](const auto& source, const auto& launch, size_t) {
            requireFixedLocalBytes(launch);
            return hand_written::adaptOpenCl(source, launch);
          }};
}

/// The 90 of sm_90 or sm_90a.
int capabilityOf(const std::string& gpu) {
  int number = 0;
  if (gpu.starts_with("sm_")) std::from_chars(gpu.data() + 3, gpu.data() + gpu.size(), number);
  return number;
}

using Gpus = std::vector<std::pair<std::string, Gpu>>;

/// The package gives up the GPUs that cannot run a hand-written kernel.
void keepThoseThatRun(const Replacement& entry, Gpus& gpus) {
  const std::string target = hand_written::ptxTargetOf(entry.source);
  const int needed = capabilityOf(target);
  if (needed > 90 || (needed == 90 && gpus.front().first != "sm_90a")) {
    throw UserError(text("its target is ", target, ", and the newest of this package is ", gpus.front().first),
                    "write PTX for that one or an earlier one, which later GPUs run too");
  }
  if (needed == 90) gpus.resize(1);
  if (needed > capabilityOf(gpus.back().first)) gpus.back().first = target;
}

/// Code for sm_90a runs on that alone, so code for sm_80, which every later GPU runs, ships beside it.
Backend cudaBackend(const CompileOptions& options) {
  // What a work-group may have on the GPUs with the least: sm_86, sm_89 and sm_120.
  Gpus gpus = {{"sm_80", {Architecture::Sm80, 99 << 10}}};
  if (!options.gpu.empty() && capabilityOf(options.gpu) < 80)
    throw UserError(text("--gpu ", quote(options.gpu), " is not supported"), "name sm_80 or a later architecture");
  if (options.gpu.empty() || capabilityOf(options.gpu) == 90)
    gpus.insert(gpus.begin(), {"sm_90a", {Architecture::Sm90a, 227 << 10}});
  for (const Replacement& entry : options.plan.replacements) {
    try {
      keepThoseThatRun(entry, gpus);
    } catch (const UserError& error) {
      throw error.within(entry.source.file).within(entry.place);
    }
  }
  const auto adapt = [gpus](const hand_written::Source& source, const step::Launch& launch, size_t processor) {
    requireFixedLocalBytes(launch);
    return hand_written::adaptPtx(source, launch, gpus[processor].first);
  };
  const auto compile = [gpus](const std::vector<kernel::Kernels>& kernels) {
    GpuCode code{GpuCode::Api::Cuda};
    for (size_t k = 0; k < gpus.size(); ++k)
      code.modules.push_back({gpus[k].first, compileToPtx(kernels[k], gpus[k].first)});
    return code;
  };
  return {OperandAccess::ByTiles, mapped(gpus, [](const auto& gpu) { return generatorFor(gpu.second); }), compile,
          adapt};
}

}  // namespace

Backend backendFor(const CompileOptions& options) {
  const Target target = options.target;
  const auto refuseIf = [](bool misplaced, const char* flag, const char* targets) {
    if (misplaced)
      throw UserError(text(flag, " does not apply to this target"), text("drop it, or pass --target ", targets));
  };
  const bool isGpu = target == Target::Cuda || target == Target::OpenCl;
  refuseIf(!options.cpu.empty() && isGpu, "--cpu", "cpu");
  refuseIf(!options.gpu.empty() && target != Target::Cuda, "--gpu", "cuda");
  refuseIf(options.openClImages && target != Target::OpenCl, "--opencl-images", "opencl");
  refuseIf(options.precision == Precision::Tf32 && !isGpu, "--compute tf32", "cuda or opencl");
  if (target == Target::C) return cBackend(options);
  return target == Target::Cpu      ? cpuBackend(options)
         : target == Target::OpenCl ? openClBackend()
                                    : cudaBackend(options);
}

}  // namespace ingot
