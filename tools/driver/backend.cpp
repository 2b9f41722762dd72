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

Backend cpuBackend(const CompileOptions& options) {
  const std::vector<CpuTarget> targets = CpuTarget::listed(options.triple, options.cpu);
  return {OperandAccess::InPlace, mapped(targets, [](const CpuTarget& target) { return generatorFor(target); }),
          [targets, name = options.name](const auto& kernels) { return compileForCpu(kernels, targets, name); }};
}

/// An architecture that Ingot knows nothing of gets vectors of 16 bytes, which a C compiler can always emulate.
Backend cBackend(const CompileOptions& options) {
  const bool isKnown =
      options.triple.empty() || options.triple.starts_with("x86_64") || options.triple.starts_with("aarch64");
  CpuTarget target = isKnown ? CpuTarget::named(options.triple, options.cpu) : CpuTarget{options.triple, "generic"};
  target.processor.convertsHalves = target.processor.multipliesBytes = false;
  target.processor.multipliesBfloats = target.processor.multipliesBlocks = false;
  return {OperandAccess::InPlace, {generatorFor(target)}, [target, name = options.name](const auto& kernels) {
            return compileToC(kernels[0], target, name);
          }};
}

Backend openClBackend() {
  return {OperandAccess::ByTiles, {generatorFor(Gpu{Architecture::OpenCl})}, [](const auto& kernels) {
            return GpuCode{GpuCode::Api::OpenCl, {{"opencl", printOpenCl(kernels[0])}}};
          }};
}

/// The 90 of sm_90 or sm_90a.
int capabilityOf(const std::string& gpu) {
  int number = 0;
  if (gpu.starts_with("sm_")) std::from_chars(gpu.data() + 3, gpu.data() + gpu.size(), number);
  if (number < 80)
    throw UserError(text("--gpu ", quote(gpu), " is not supported"), "name sm_80 or a later architecture");
  return number;
}

/// Code for sm_90a runs on that alone, so code for sm_80, which every later GPU runs, ships beside it.
Backend cudaBackend(const CompileOptions& options) {
  // What a work-group may have on the GPUs with the least: sm_86, sm_89 and sm_120.
  std::vector<std::pair<std::string, Gpu>> gpus = {{"sm_80", {Architecture::Sm80, 99 << 10}}};
  if (options.gpu.empty() || capabilityOf(options.gpu) == 90)
    gpus.insert(gpus.begin(), {"sm_90a", {Architecture::Sm90a, 227 << 10}});
  const auto compile = [gpus](const std::vector<kernel::Kernels>& kernels) {
    GpuCode code{GpuCode::Api::Cuda};
    for (size_t k = 0; k < gpus.size(); ++k)
      code.modules.push_back({gpus[k].first, compileToPtx(kernels[k], gpus[k].first)});
    return code;
  };
  return {OperandAccess::ByTiles, mapped(gpus, [](const auto& gpu) { return generatorFor(gpu.second); }), compile};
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
