#pragma once

#include <llvm-c/TargetMachine.h>

#include <memory>
#include <string>

namespace ingot {

/// One of LLVM's code generators.
class LlvmMachine {
 public:
  LlvmMachine(const std::string& triple, const std::string& cpu, const std::string& features = {});

  /// Gives a new module this machine's triple and data layout.
  void prepare(LLVMModuleRef module) const;
  /// Optimises the module and returns an object file, or assembly.
  std::string compile(LLVMModuleRef module, LLVMCodeGenFileType form) const;

 private:
  std::string triple_;
  std::shared_ptr<LLVMOpaqueTargetMachine> machine_;
};

/// Makes the targets that Ingot links known to LLVM.
void registerLlvmTargets();

}  // namespace ingot
