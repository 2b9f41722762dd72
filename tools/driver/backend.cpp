#include "tools/driver/backend.hpp"

#include "backends/cpu/machine_code.hpp"
#include "backends/cuda/ptx.hpp"
#include "backends/cuda/target.hpp"
#include "backends/llvm/triple.hpp"
#include "backends/opencl/source.hpp"
#include "backends/opencl/target.hpp"
#include "backends/webgpu/source.hpp"
#include "backends/webgpu/target.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"
#include "tools/driver/c_compiler.hpp"

namespace ingot {
namespace {

std::string adaptForCpu(const hand_written::Source& source, const step::Launch& launch, size_t /*processor*/) {
  if (launch.threads != 1) throw UserError("on the CPU a task has one thread", "drop \"threads\"");
  return hand_written::adaptC(source);
}

void requireFixedLocalBytes(const step::Launch& launch) {
  if (!launch.scratchBytes.isConstant()) throw UserError("on a GPU \"local_bytes\" must be a constant");
}

Backend cpuBackend(const CompileOptions& options) {
  const std::vector<CpuTarget> targets = CpuTarget::listed(options.triple, options.cpu);
  return {OperandAccess::InPlace, mapped(targets, std::mem_fn(&CpuTarget::processor)),
          [targets, name = options.name](const auto& kernels) {
            CpuCode code = compileForCpu(kernels, targets, name);
            if (code.sharedObject.empty()) linkHandWritten(code, kernels, targets);
            return code;
          },
          adaptForCpu};
}

/// An architecture that Ingot knows nothing of gets vectors of 16 bytes, which a C compiler can always emulate.
Backend cBackend(const CompileOptions& options) {
  const std::string triple = canonicalTriple(options.triple);
  if (options.embed) requireMachineCode(triple, "leave out --embed");
  CpuTarget target = hasMachineCode(triple) ? CpuTarget::named(triple, options.cpu)
                                            : CpuTarget{triple, "generic", "", {}, platformOf(triple)};
  // C has no portable way to ask for these.
  kernel::Target& processor = target.processor;
  processor.convertsHalves = processor.multipliesBytes = processor.multipliesHalves = false;
  processor.multipliesBfloats = processor.multipliesBlocks = processor.fusesMultiplyAdds = false;
  processor.objectFormat = kernel::ObjectFormat::Text;
  return {OperandAccess::InPlace,
          {processor},
          [target, name = options.name](const auto& kernels) { return compileToC(kernels[0], target, name); },
          adaptForCpu};
}

Backend wasmBackend(const CompileOptions& options) {
  return {OperandAccess::InPlace, {CpuTarget::webAssembly().processor}, [name = options.name](const auto& kernels) {
            return compileToWasm(kernels[0], name);
          }};
}

Backend openClBackend() {
  const auto compile = [](const std::vector<kernel::Kernels>& kernels) {
    const auto moduleOf = [](const char* name, const kernel::Kernels& own) {
      GpuCode::Module module{name, printOpenCl(own)};
      if (std::ranges::any_of(own, [](const kernel::Kernel& kernel) { return kernel.computesWith(DType::F64); }))
        module.features.emplace_back("cl_khr_fp64");
      return module;
    };
    return GpuCode{GpuCode::Api::OpenCl, {moduleOf("opencl", kernels[0]), moduleOf("opencl-small", kernels[1])}};
  };
  const auto adapt = [](const auto& source, const auto& launch, size_t) {
    requireFixedLocalBytes(launch);
    return hand_written::adaptOpenCl(source, launch);
  };
  return {OperandAccess::ByTiles, {kOpenClTarget, smallOpenClTarget()}, compile, adapt, true};
}

Backend webGpuBackend() {
  const auto compile = [](const std::vector<kernel::Kernels>& kernels) {
    return GpuCode{GpuCode::Api::WebGpu,
                   {{"webgpu-subgroups", printWgsl(kernels[0]), {"subgroups"}}, {"webgpu", printWgsl(kernels[1])}}};
  };
  return {OperandAccess::ByTiles, {webGpuTarget(true), webGpuTarget(false)}, compile, nullptr, true};
}

/// The package gives up the GPUs that cannot run a hand-written kernel.
void keepThoseThatRun(const hand_written::Source& source, std::vector<CudaTarget>& gpus) {
  const std::string target = hand_written::ptxTargetOf(source);
  const int needed = capabilityOf(target);
  if (needed > 90 || (needed == 90 && gpus.front().architecture != "sm_90a")) {
    throw UserError(text("its target is ", target, ", and the newest of this package is ", gpus.front().architecture),
                    "write PTX for that one or an earlier one, which later GPUs run too");
  }
  if (needed == 90) gpus.resize(1);
  if (needed > capabilityOf(gpus.back().architecture)) gpus.back().architecture = target;
}

Backend cudaBackend(const CompileOptions& options) {
  std::vector<CudaTarget> gpus = CudaTarget::upTo(options.gpu);
  for (const Replacement& entry : options.plan.replacements) {
    for (const SuppliedKernel& kernel : entry.kernels) {
      try {
        keepThoseThatRun(kernel.source, gpus);
      } catch (const UserError& error) {
        throw error.within(kernel.source.file).within(entry.place);
      }
    }
  }
  const auto adapt = [gpus](const hand_written::Source& source, const step::Launch& launch, size_t processor) {
    requireFixedLocalBytes(launch);
    return hand_written::adaptPtx(source, launch, gpus[processor].architecture);
  };
  const auto compile = [gpus](const std::vector<kernel::Kernels>& kernels) {
    GpuCode code{GpuCode::Api::Cuda};
    for (size_t k = 0; k < gpus.size(); ++k)
      code.modules.push_back({gpus[k].architecture, compileToPtx(kernels[k], gpus[k].architecture)});
    return code;
  };
  return {OperandAccess::ByTiles, mapped(gpus, std::mem_fn(&CudaTarget::device)), compile, adapt};
}

}  // namespace

Backend backendFor(const CompileOptions& options) {
  const Target target = options.target;
  const auto refuseIf = [](bool misplaced, const char* flag, const char* targets) {
    if (misplaced)
      throw UserError(text(flag, " does not apply to this target"), text("drop it, or pass --target ", targets));
  };
  const bool isGpu = isForGpu(target);
  refuseIf(!options.cpu.empty() && (isGpu || target == Target::Wasm), "--cpu", "cpu");
  refuseIf(!options.triple.empty() && target == Target::Wasm, "--triple", "cpu");
  refuseIf(options.embed && target == Target::Wasm, "--embed", "cpu");
  refuseIf(!options.gpu.empty() && target != Target::Cuda, "--gpu", "cuda");
  refuseIf(options.openClImages && target != Target::OpenCl, "--opencl-images", "opencl");
  refuseIf(options.precision == Precision::Tf32 && !isGpu, "--compute tf32", "cuda or opencl");
  refuseIf(options.multiprocessors != 0 && !isGpu, "--multiprocessors", "cuda or opencl");
  if (target == Target::Wasm) return wasmBackend(options);
  if (!isGpu) return target == Target::C ? cBackend(options) : cpuBackend(options);

  const std::string triple = canonicalTriple(options.triple);
  requireMachineCode(triple, "pass a --triple for x86_64 or aarch64");
  const kernel::System system = platformOf(triple).system;
  if (target == Target::Cuda && system != kernel::System::Linux && system != kernel::System::Windows)
    throw UserError(text("there is no CUDA for ", quote(options.triple)), "pass --target opencl or webgpu");
  Backend backend = target == Target::OpenCl ? openClBackend()
                    : target == Target::Cuda ? cudaBackend(options)
                                             : webGpuBackend();
  for (kernel::Target& device : backend.targets) {
    if (options.multiprocessors != 0) device.multiprocessors = options.multiprocessors;
  }
  return backend;
}

}  // namespace ingot
