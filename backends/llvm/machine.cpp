#include "backends/llvm/machine.hpp"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <mutex>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

// The generators have vectorised and tiled already. What is left is to tidy up, which keeps compiles short.
constexpr const char* kPasses =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),loop-unroll<O2>,"
    "early-cse,instcombine<no-verify-fixpoint>,adce,simplifycfg)";
// Joins the scalars that an unrolled loop loads from one row into a vector, whose lanes NEON multiplies by.
constexpr const char* kArmPasses = ",function(load-store-vectorizer,adce)";
// A GPU's registers are scalars. Its assembler hoists and schedules for itself.
constexpr const char* kGpuPasses =
    "function(sroa,scalarize-masked-mem-intrin,scalarizer,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-unroll<O2>,early-cse,instcombine<no-verify-fixpoint>,adce,simplifycfg)";

std::string take(char* message) { return std::unique_ptr<char, void (*)(char*)>(message, LLVMDisposeMessage).get(); }

}  // namespace

void registerLlvmTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargets();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllAsmPrinters();
    LLVMInitializeX86AsmParser();
  });
}

LlvmMachine::LlvmMachine(const std::string& triple, const std::string& cpu, const std::string& features)
    : triple_(triple) {
  registerLlvmTargets();
  LLVMTargetRef target = nullptr;
  char* problem = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &target, &problem) != 0) internalError(take(problem));
  machine_.reset(LLVMCreateTargetMachine(target, triple.c_str(), cpu.c_str(), features.c_str(), LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelDefault),
                 LLVMDisposeTargetMachine);
}

void LlvmMachine::prepare(LLVMModuleRef module) const {
  LLVMSetTarget(module, triple_.c_str());
  const std::shared_ptr<LLVMOpaqueTargetData> layout(LLVMCreateTargetDataLayout(machine_.get()), LLVMDisposeTargetData);
  LLVMSetModuleDataLayout(module, layout.get());
}

std::string LlvmMachine::compile(LLVMModuleRef module, LLVMCodeGenFileType form) const {
  char* problem = nullptr;
  const bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &problem) != 0;
  if (const std::string report = take(problem); broken) internalError(report);

  const std::shared_ptr<LLVMOpaquePassBuilderOptions> options(LLVMCreatePassBuilderOptions(),
                                                              LLVMDisposePassBuilderOptions);
  std::string passes = triple_.starts_with("nvptx") ? kGpuPasses : kPasses;
  if (triple_.starts_with("aarch64")) passes += kArmPasses;
  if (LLVMErrorRef error = LLVMRunPasses(module, passes.c_str(), machine_.get(), options.get())) {
    internalError(LLVMGetErrorMessage(error));
  }
  LLVMMemoryBufferRef output = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module, form, &problem, &output) != 0) {
    internalError(take(problem));
  }
  const std::shared_ptr<LLVMOpaqueMemoryBuffer> owner(output, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(output), LLVMGetBufferSize(output)};
}

}  // namespace ingot
