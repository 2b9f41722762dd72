#include "backends/cpu/machine_code.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/xxhash.h>

#include "backends/cpu/amx.hpp"
#include "backends/cpu/word_products.hpp"
#include "backends/llvm/emitter.hpp"
#include "backends/llvm/linker.hpp"
#include "backends/llvm/machine.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Op;

/// Writes a KernelFunction: the kernel, inside a loop over tasks.
class TaskLoop : LlvmEmitter {
 public:
  TaskLoop(const kernel::Kernel& kernel, llvm::Function& function, const CpuTarget& target,
           std::vector<llvm::Function*> callees)
      : LlvmEmitter(kernel, function), target_(target), callees_(std::move(callees)) {}

  void emitFunction() {
    status_ = stackSlot(builder_.getInt32Ty());
    builder_.CreateStore(builder_.getInt32(0), status_);
    const bool usesTiles = std::ranges::any_of(
        kernel_.instructions, [](const kernel::Instruction& instruction) { return instruction.op == Op::HoldSums; });
    if (usesTiles) amx::configure(builder_);
    emitLoop(function_.getArg(kFirst), function_.getArg(kLast), 1, [&](llvm::Value* task) {
      task_ = task;
      emitBody(kernel_.body);
    });
    if (usesTiles) amx::release(builder_);
    builder_.CreateRet(builder_.CreateLoad(builder_.getInt32Ty(), status_));
  }

  static llvm::FunctionType* signature(llvm::LLVMContext& context) {
    llvm::Type* const pointer = llvm::PointerType::get(context, 0);
    llvm::Type* const integer = llvm::Type::getInt64Ty(context);
    return llvm::FunctionType::get(llvm::Type::getInt32Ty(context), {pointer, pointer, integer, integer, pointer},
                                   false);
  }

 private:
  enum Parameter : uint8_t { kBuffers, kScalars, kFirst, kLast, kScratch };

  llvm::Value* argument(Parameter array, llvm::Type* type, int64_t position) {
    llvm::BasicBlock& entry = function_.getEntryBlock();
    llvm::IRBuilder<> first(entry.getTerminator());
    return first.CreateLoad(type, first.CreateConstGEP1_64(type, function_.getArg(array), position));
  }

  void holdSums(const kernel::Instruction& instruction) {
    amx::clearSums(builder_);
    emitLoop(builder_.getInt64(0), builder_.CreateZExt(operand(instruction, 1), builder_.getInt64Ty()), 1,
             [&](llvm::Value*) { amx::loadSums(builder_, operand(instruction, 0)); });
  }

  void multiplyBlocks(const kernel::Instruction& instruction) {
    emitLoop(builder_.getInt64(0), builder_.getInt64(instruction.immediate / amx::kSide), 1, [&](llvm::Value* step) {
      amx::multiply(builder_, instruction, operand(instruction, 1), operand(instruction, 2), step);
    });
  }

  /// Strength reduction would repeat a division inside the loops that use its result, so that result is made opaque.
  llvm::Value* finishDivision(llvm::Value* result, llvm::Value* divisor) override {
    llvm::Type* const type = result->getType();
    const bool isRegister = type->isIntegerTy(32) || type->isIntegerTy(64);
    if (llvm::isa<llvm::Constant>(divisor) || !isRegister || target_.isWebAssembly()) return result;
    llvm::CallInst* const copy = builder_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "", "=r,0", false), {result});
    copy->setDoesNotAccessMemory();
    copy->setDoesNotThrow();
    copy->addFnAttr(llvm::Attribute::WillReturn);
    return copy;
  }

  llvm::Value* emitCall(const kernel::Instruction& call) {
    const auto listOf = [&](llvm::Type* type, size_t first, size_t end) {
      llvm::Value* const list = stackSlot(llvm::ArrayType::get(type, end - first));
      for (size_t k = first; k < end; ++k)
        builder_.CreateStore(operand(call, k), builder_.CreateConstGEP1_64(type, list, k - first));
      return list;
    };
    const size_t firstScalar = 2 + kernel_.callees[call.immediate].buffers.size();
    llvm::CallInst* const made =
        builder_.CreateCall(callees_[call.immediate], {listOf(builder_.getPtrTy(), 2, firstScalar),
                                                       listOf(builder_.getInt64Ty(), firstScalar, call.operands.size()),
                                                       operand(call, 0), operand(call, 1), function_.getArg(kScratch)});
    made->setIsNoInline();
    return made;
  }

  llvm::Value* emitForTarget(const kernel::Instruction& instruction) override {
    switch (instruction.op) {
      case Op::Dot:
        return emitDot(builder_, target_, instruction, operand(instruction, 0), operand(instruction, 1),
                       operand(instruction, 2));
      case Op::MultiplyAdd:
        return builder_.CreateFMA(operand(instruction, 0), operand(instruction, 1), operand(instruction, 2));
      case Op::HoldSums: holdSums(instruction); return nullptr;
      case Op::ReturnSums: amx::storeSums(builder_, operand(instruction, 0)); return nullptr;
      case Op::MultiplyBlocks: multiplyBlocks(instruction); return nullptr;
      case Op::MultiplyParts:
        amx::multiplyParts(builder_, instruction,
                           {operand(instruction, 1), operand(instruction, 2), operand(instruction, 3)});
        return nullptr;
      case Op::Prefetch:
        return builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {builder_.getPtrTy()},
                                        {operand(instruction, 0), builder_.getInt32(0),
                                         builder_.getInt32(4 - instruction.immediate), builder_.getInt32(1)});
      case Op::Call: return emitCall(instruction);
      case Op::Task: return task_;
      case Op::FirstTask: return function_.getArg(kFirst);
      case Op::Scalar: return argument(kScalars, builder_.getInt64Ty(), instruction.immediate);
      case Op::Buffer: return argument(kBuffers, builder_.getPtrTy(), instruction.immediate);
      case Op::Scratch: return function_.getArg(kScratch);
      case Op::Fault: return builder_.CreateStore(builder_.getInt32(instruction.immediate), status_);
      default: internalError("a CPU kernel holds an instruction for another target");
    }
  }

  const CpuTarget& target_;
  std::vector<llvm::Function*> callees_;
  llvm::Value* task_ = nullptr;
  llvm::Value* status_ = nullptr;
};

std::vector<std::string> featuresFor(const kernel::Kernels& kernels, const CpuTarget& target) {
  std::vector<std::string> features = target.features;
  for (const kernel::Kernel& kernel : kernels) {
    for (const std::string& needed : concatenated(extensionsFor(kernel, target), featuresFor(kernel.callees, target)))
      addUnique(features, needed);
  }
  return features;
}

constexpr const char* kStackProbe = "ingot_probe_stack";

/// Windows grows a stack a page at a time, so a large frame is touched from the top first. Each C library has its own
/// function for that, and its own flag for code with floats; with these, an object needs none.
void defineWhatWindowsExpects(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  auto* const type = llvm::FunctionType::get(llvm::Type::getVoidTy(context), false);
  auto* const probe = llvm::Function::Create(type, llvm::GlobalValue::InternalLinkage, kStackProbe, module);
  probe->addFnAttr(llvm::Attribute::Naked);
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", probe));
  // The frame's size is in rax, and only r10 and r11 may change.
  builder.CreateCall(llvm::InlineAsm::get(type, R"(
        mov %rsp, %r10
        mov %rsp, %r11
        sub %rax, %r11
     1: sub $$4096, %r10
        test %r10, (%r10)
        cmp %r11, %r10
        ja 1b
        ret)",
                                          "", true));
  builder.CreateUnreachable();

  llvm::GlobalVariable* const flag = module.getOrInsertGlobal("_fltused", builder.getInt32Ty());
  flag->setInitializer(builder.getInt32(0));
  flag->setLinkage(llvm::GlobalValue::WeakODRLinkage);
  flag->setComdat(module.getOrInsertComdat("_fltused"));
}

llvm::Function* define(llvm::Module& module, const kernel::Kernel& kernel, const std::string& name,
                       const CpuTarget& target) {
  auto* const function = llvm::Function::Create(TaskLoop::signature(module.getContext()),
                                                llvm::GlobalValue::InternalLinkage, name, module);
  function->setDoesNotThrow();
  function->addFnAttr("no-builtins");
  if (target.processor.system == kernel::System::Windows) {
    function->addFnAttr("probe-stack", kStackProbe);
    function->setUWTableKind(llvm::UWTableKind::Default);
  }
  function->addFnAttr("target-cpu", target.level);
  if (const auto extensions = extensionsFor(kernel, target); !extensions.empty() && !target.isWebAssembly())
    function->addFnAttr("target-features", '+' + join(extensions, ",+"));
  function->addFnAttr("tune-cpu", target.tuning);
  for (const char* attribute : {"prefer-vector-width", "min-legal-vector-width"}) {
    function->addFnAttr(attribute, text(8 * target.processor.vectorBytes));
  }
  const auto callees = mapped(counting(kernel.callees.size()),
                              [&](size_t k) { return define(module, kernel.callees[k], text(name, '_', k), target); });
  TaskLoop(kernel, *function, target, callees).emitFunction();
  return function;
}

llvm::Function* declare(llvm::Module& module, const std::string& name) {
  return llvm::Function::Create(TaskLoop::signature(module.getContext()), llvm::GlobalValue::ExternalLinkage, name,
                                module);
}

/// Fills in the modules and the fingerprint too.
std::string objectOf(CpuCode& code, const std::vector<kernel::Kernels>& kernels, const std::vector<CpuTarget>& targets,
                     const std::string& name, const std::string& features = {}) {
  const LlvmMachine machine(code.triple, targets.back().level, features);
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module(name, context);
  machine.prepare(llvm::wrap(&module));
  if (targets.back().processor.system == kernel::System::Windows) defineWhatWindowsExpects(module);

  const size_t count = std::ranges::max(kernels, {}, &kernel::Kernels::size).size();
  std::vector<llvm::Constant*> table(2 + (targets.size() * count),
                                     llvm::Constant::getNullValue(llvm::PointerType::get(context, 0)));
  for (size_t processor = 0; processor < targets.size(); ++processor) {
    const CpuTarget& target = targets[processor];
    code.modules.push_back({target.level, featuresFor(kernels[processor], target)});
    for (size_t k = 0; k < kernels[processor].size(); ++k) {
      const size_t number = (processor * count) + k;
      table[2 + number] = kernels[processor][k].isHandWritten()
                              ? declare(module, handWrittenSymbol(code, processor, k))
                              : define(module, kernels[processor][k], text(name, "_kernel_", number), target);
      code.fingerprint = llvm::xxh3_64bits(text(code.fingerprint, target.level, kernels[processor][k]));
    }
  }
  table[0] = llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), code.fingerprint);
  table[1] = llvm::ConstantInt::get(llvm::Type::getInt64Ty(context), count);
  llvm::Constant* const contents = llvm::ConstantStruct::getAnon(context, table);
  llvm::GlobalVariable* const symbol = module.getOrInsertGlobal(code.tableSymbol, contents->getType());
  symbol->setInitializer(contents);
  symbol->setConstant(true);

  return machine.compile(llvm::wrap(&module), LLVMObjectFile);
}

}  // namespace

std::string handWrittenSymbol(const CpuCode& code, size_t module, size_t kernel) {
  return text(code.tableSymbol, '_', module, '_', kernel);
}

CpuCode compileForCpu(const std::vector<kernel::Kernels>& kernels, const std::vector<CpuTarget>& targets,
                      const std::string& name) {
  CpuCode code{.tableSymbol = name + "_ingot_kernels", .triple = targets.back().triple};
  code.object = objectOf(code, kernels, targets, name);
  if (std::ranges::none_of(kernels[0], &kernel::Kernel::isHandWritten))
    code.sharedObject = linkSharedObject(code.object, code.triple, code.tableSymbol);
  return code;
}

CpuCode compileToWasm(const kernel::Kernels& kernels, const std::string& name) {
  // Without atomics an object may not be in a shared memory.
  const std::string features = "+simd128,+atomics,+bulk-memory,+nontrapping-fptoint,+sign-ext";
  CpuTarget target = CpuTarget::webAssembly();
  CpuCode code{.tableSymbol = name + "_ingot_kernels", .triple = target.triple};
  CpuCode relaxed = code;
  code.object = objectOf(code, {kernels}, {target}, name, features);
  target.dotFeature = "relaxed-simd";
  code.relaxedObject = objectOf(relaxed, {kernels}, {target}, name, features + ",+relaxed-simd");
  return code;
}

}  // namespace ingot
