#include "backends/cuda/ptx.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include "backends/llvm/emitter.hpp"
#include "backends/llvm/machine.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/parallel.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Instruction;
using kernel::Op;
using llvm::Value;
using LlvmValues = std::vector<Value*>;

constexpr unsigned kGlobal = 1;
constexpr unsigned kShared = 3;

/// "{$first, ...}": a vector of operands in inline assembly.
std::string operandList(size_t first, size_t count) {
  return '{' + join(mapped(counting(first, first + count), [](size_t k) { return text('$', k); })) + '}';
}

std::string ptxNameOf(DType type) {
  if (type == DType::BF16) return "bf16";
  return text(isFloat(type) ? 'f' : isSigned(type) ? 's' : 'u', bitWidth(type));
}

/// ".f16.f16" and the like, given the left one.
std::string factorTypes(DType left) {
  return left == DType::F32 ? ".tf32.tf32" : text('.', ptxNameOf(left), '.', ptxNameOf(kernel::rightFactorFor(left)));
}

class PtxEmitter : LlvmEmitter {
 public:
  PtxEmitter(const kernel::Kernel& kernel, llvm::Function& function) : LlvmEmitter(kernel, function) {}

  void emitFunction() {
    // Read first, so that the wait for the launch before hides their latency.
    const size_t buffers = kernel_.buffers.size();
    for (size_t k = 0; k < buffers + kernel_.scalars + (kernel_.mayFault ? 2 : 0); ++k) {
      llvm::Type* type = builder_.getInt64Ty();
      if (k < buffers || k == buffers + kernel_.scalars) type = builder_.getPtrTy(kGlobal);
      arguments_.push_back(builder_.CreateLoad(type, builder_.CreateConstGEP1_64(type, function_.getArg(0), k)));
    }
    for (size_t k = 0; k < kernel_.tensorMaps; ++k) assemble("prefetch.tensormap [$0];", {}, {function_.getArg(k + 1)});
    emitBody(kernel_.body);
    builder_.CreateRetVoid();
  }

 private:
  enum Effects : uint8_t { kPure, kOrdered };

  std::string constraintOf(llvm::Type* type) const {
    if (type->isFloatTy()) return "f";
    const unsigned bits = type->isPointerTy() ? 64 : type->getIntegerBitWidth();
    return bits == 1 ? "b" : bits == 16 ? "h" : bits == 32 ? "r" : "l";
  }

  /// Inline PTX. The results start as `updated`, and are operands 0 and up; the inputs follow.
  LlvmValues assemble(const std::string& code, const LlvmValues& updated, LlvmValues inputs,
                      Effects effects = kOrdered) {
    return assemble(code, mapped(updated, [](Value* value) { return value->getType(); }), std::move(inputs), updated,
                    effects);
  }

  LlvmValues assemble(const std::string& code, const std::vector<llvm::Type*>& results, LlvmValues inputs,
                      const LlvmValues& initial, Effects effects) {
    std::vector<std::string> constraints = mapped(results, [&](llvm::Type* type) { return '=' + constraintOf(type); });
    for (Value*& input : inputs) {
      if (input->getType() == builder_.getPtrTy(kShared)) input = builder_.CreatePtrToInt(input, builder_.getInt32Ty());
      constraints.push_back(constraintOf(input->getType()));
    }
    for (size_t k = 0; k < initial.size(); ++k) constraints.push_back(text(k));
    if (effects == kOrdered) constraints.emplace_back("~{memory}");
    inputs = concatenated(inputs, initial);
    llvm::Type* const result = results.empty()       ? builder_.getVoidTy()
                               : results.size() == 1 ? results[0]
                                                     : llvm::StructType::get(builder_.getContext(), results);
    auto* const signature =
        llvm::FunctionType::get(result, mapped(inputs, [](Value* value) { return value->getType(); }), false);
    llvm::CallInst* const call =
        builder_.CreateCall(llvm::InlineAsm::get(signature, code, join(constraints, ","), effects == kOrdered), inputs);
    call->setDoesNotThrow();
    effects == kPure ? call->setDoesNotAccessMemory() : call->setConvergent();
    if (results.size() == 1) return {call};
    return mapped(counting(results.size()), [&](unsigned k) { return builder_.CreateExtractValue(call, k); });
  }

  Value* compute(const std::string& code, llvm::Type* result, const LlvmValues& inputs, Effects effects = kPure) {
    return assemble(code, {result}, inputs, {}, effects)[0];
  }

  Value* run(const std::string& code, const LlvmValues& inputs = {}) {
    assemble(code, {}, inputs);
    return nullptr;
  }

  LlvmValues lanesOf(Value* value) {
    const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
    if (vector == nullptr) return {value};
    return mapped(counting(vector->getNumElements()),
                  [&](size_t k) { return builder_.CreateExtractElement(value, k); });
  }

  Value* vectorOf(const LlvmValues& lanes) {
    if (lanes.size() == 1) return lanes[0];
    Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(lanes[0]->getType(), lanes.size()));
    for (size_t k = 0; k < lanes.size(); ++k) vector = builder_.CreateInsertElement(vector, lanes[k], k);
    return vector;
  }

  Value* byLanes(Value* value, const std::function<Value*(Value*)>& function) {
    return vectorOf(mapped(lanesOf(value), function));
  }

  /// LLVM would leave a float's bits in its register, and ptxas 12.8 converts such a number when it stores a part of
  /// it.
  Value* reinterpret(Value* value, llvm::Type* type) override {
    if (!value->getType()->isFPOrFPVectorTy() || type->getScalarSizeInBits() < 32)
      return LlvmEmitter::reinterpret(value, type);
    return byLanes(value, [&](Value* lane) {
      return compute(text("mov.b", type->getScalarSizeInBits(), " $0, $1;"), type->getScalarType(),
                     {builder_.CreateBitCast(lane, type->getScalarType())});
    });
  }

  /// As a vector, two float16 sums would be taken apart between turns, and ptxas would then wait for each wgmma.
  llvm::Type* typeOfVariable(kernel::Type type) override {
    return type == kernel::Type{DType::F16, 2} ? builder_.getInt32Ty() : typeOf(type);
  }

  /// The variables of an instruction for tensor cores are its last operands. Each is a pair of sums.
  DType sumTypeOf(const Instruction& instruction) const {
    return kernel_.instructions[instruction.operands.back()].type.element;
  }
  size_t registersInPair(const Instruction& instruction) const { return byteSize(sumTypeOf(instruction)) / 2; }

  /// Runs code whose results are the registers of the instruction's variables, which are its operands from `first` on.
  Value* update(const Instruction& instruction, size_t first, const std::string& code, const LlvmValues& inputs = {}) {
    const auto typeAt = [&](size_t k) { return typeOfVariable(kernel_.instructions[instruction.operands[k]].type); };
    const auto variables = mapped(counting(first, instruction.operands.size()), [&](size_t k) {
      return lanesOf(builder_.CreateLoad(typeAt(k), operand(instruction, k)));
    });
    LlvmValues registers;
    for (const LlvmValues& lanes : variables) registers.insert(registers.end(), lanes.begin(), lanes.end());
    registers = assemble(code, registers, inputs);
    for (size_t k = 0, at = 0; k < variables.size(); at += variables[k++].size()) {
      builder_.CreateStore(vectorOf(picked(registers, counting(at, at + variables[k].size()))),
                           operand(instruction, first + k));
    }
    return nullptr;
  }

  /// A predicated load, which unlike a branch lets the loads after it start.
  LlvmValues loadIf(Value* condition, const std::string& space, Value* address, size_t bytes) {
    llvm::Type* const word = builder_.getIntNTy(bytes < 4 ? 16 : 32);
    const size_t words = std::max<size_t>(bytes / 4, 1);
    const std::string form =
        words > 1 ? text(".v", words, ".b32 ", operandList(0, words)) : text(".u", 8 * bytes, " $0");
    return assemble(text("@$", words, " ld.", space, form, ", [$", words + 1, "];"),
                    LlvmValues(words, llvm::Constant::getNullValue(word)), {condition, address});
  }

  Value* emitRead(const Instruction& instruction) override {
    const Instruction& origin = kernel_.originOf(instruction.operands[0]);
    // Earlier launches may still be writing other buffers when this one starts, so only constants are invariant.
    const bool constant =
        origin.op == Op::Buffer && kernel_.buffers[origin.immediate].use == kernel::Parameter::Use::Constant;
    const bool gathers = instruction.op == Op::Gather;
    Value* const mask = operand(instruction, gathers ? 2 : 1);
    if (mask == nullptr) {
      Instruction plain = instruction;
      if (!constant) plain.immediate &= ~kernel::kReadOnly;
      return LlvmEmitter::emitRead(plain);
    }
    const std::string space = origin.op == Op::Scratch ? "shared" : constant ? "global.nc" : "global";
    llvm::Type* const element = typeOf({instruction.type.element}, true);
    const size_t size = byteSize(instruction.type.element);
    const size_t pieceBytes = alignmentOf(instruction).value();
    const LlvmValues conditions = lanesOf(mask);
    const LlvmValues offsets = gathers ? lanesOf(operand(instruction, 1)) : LlvmValues{};
    LlvmValues words;
    for (size_t lane = 0; lane < static_cast<size_t>(instruction.type.lanes); lane += pieceBytes / size) {
      Value* const address =
          builder_.CreateGEP(element, operand(instruction, 0), gathers ? offsets[lane] : builder_.getInt32(lane));
      words = concatenated(words, loadIf(conditions[lane % conditions.size()], space, address, pieceBytes));
      if (pieceBytes == 1) words.back() = builder_.CreateTrunc(words.back(), element);
    }
    return builder_.CreateBitCast(vectorOf(words), typeOf(instruction.type, true));
  }

  Value* emitNarrow(const Instruction& instruction) {
    const std::string code = "cvt.rn.satfinite." + ptxNameOf(instruction.type.element);
    const LlvmValues lanes = lanesOf(operand(instruction, 0));
    if (lanes.size() == 1) return compute(code + ".f32 $0, $1;", builder_.getInt16Ty(), lanes);
    const LlvmValues pairs = mapped(counting(lanes.size() / 2), [&](size_t k) {
      return compute(code + "x2.f32 $0, $2, $1;", builder_.getInt32Ty(), {lanes[2 * k], lanes[(2 * k) + 1]});
    });
    return builder_.CreateBitCast(vectorOf(pairs), typeOf(instruction.type));
  }

  Value* emitMultiplyFragments(const Instruction& instruction) {
    const std::string sum = ptxNameOf(sumTypeOf(instruction));
    const size_t sums = 2 * registersInPair(instruction);
    LlvmValues factors = concatenated(lanesOf(operand(instruction, 0)), lanesOf(operand(instruction, 1)));
    // The tensor cores would cut the low bits off, which makes every product too small.
    if (instruction.type.element == DType::F32) {
      for (Value*& factor : factors)
        factor = compute("cvt.rna.tf32.f32 $0, $1;", builder_.getInt32Ty(),
                         {builder_.CreateBitCast(factor, builder_.getFloatTy())});
    }
    return update(instruction, 2,
                  text("mma.sync.aligned.m16n8k", 32 / byteSize(instruction.type.element), ".row.col.", sum,
                       factorTypes(instruction.type.element), '.', sum, ' ', operandList(0, sums), ", ",
                       operandList(sums, 4), ", ", operandList(sums + 4, 2), ", ", operandList(0, sums), ';'),
                  factors);
  }

  /// Tiles a constant apart share all but an addition.
  Value* describeTile(Value* address, uint64_t slabBytes) {
    constexpr uint64_t kEightLines = 1024;
    constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
    const llvm::DataLayout& layout = function_.getDataLayout();
    llvm::APInt offset(layout.getIndexTypeSizeInBits(address->getType()), 0);
    Value* const base = address->stripAndAccumulateConstantOffsets(layout, offset, true);
    Value* const start =
        builder_.CreateLShr(builder_.CreateAnd(builder_.CreatePtrToInt(base, builder_.getInt32Ty()), 0x3ffff), 4);
    const uint64_t rest = (std::max<uint64_t>(slabBytes >> 4, 1) << 16) + (offset.getSExtValue() >> 4);
    return compute(text("mov.b64 $0, {$1, ", (kSwizzle128 >> 32) | (kEightLines >> 4), "};"), builder_.getInt64Ty(),
                   {builder_.CreateAdd(start, builder_.getInt32(rest))});
  }

  Value* emitMultiplyTiles(const Instruction& instruction) {
    const DType type = instruction.type.element;
    const kernel::TileOperands& slabs = instruction.pattern;
    const size_t pairs = instruction.operands.size() - 2;
    const size_t sums = pairs * registersInPair(instruction);
    const bool inRegisters = slabs[0] == kernel::kInRegisters;
    LlvmValues factors =
        inRegisters ? lanesOf(operand(instruction, 0)) : LlvmValues{describeTile(operand(instruction, 0), slabs[0])};
    const std::string left = inRegisters ? operandList(sums, factors.size()) : text('$', sums);
    factors.push_back(describeTile(operand(instruction, 1), slabs[1]));
    const auto order = [](int slab) { return slab == kernel::kInRegisters ? "" : slab != 0 ? ", 1" : ", 0"; };
    const std::string signsAndOrders = isFloat(type) ? text(", 1, 1", order(slabs[0]), order(slabs[1])) : "";
    const std::string code =
        text("wgmma.mma_async.sync.aligned.m64n", 4 * pairs, 'k', 32 / byteSize(type), '.',
             ptxNameOf(sumTypeOf(instruction)), factorTypes(type), ' ', operandList(0, sums), ", ", left, ", $",
             sums + factors.size() - 1, ", ", 1 - instruction.immediate, signsAndOrders, ';');
    return update(instruction, 2, code, factors);
  }

  Value* emitDotOfHalves(const Instruction& instruction) {
    llvm::Type* const words = typeOf({DType::U32, instruction.type.lanes / 2});
    const auto wordsAt = [&](size_t k) { return lanesOf(builder_.CreateBitCast(operand(instruction, k), words)); };
    const std::array operands = {wordsAt(1), wordsAt(2), wordsAt(0)};
    const LlvmValues sums = mapped(counting(operands[0].size()), [&](size_t k) {
      return compute("fma.rn.f16x2 $0, $1, $2, $3;", builder_.getInt32Ty(),
                     {operands[0][k], operands[1][k], operands[2][k]});
    });
    return builder_.CreateBitCast(vectorOf(sums), typeOf(instruction.type));
  }

  /// A kernel starts with as many as its threads can each have.
  Value* emitKeepRegisters(int64_t count) {
    constexpr int64_t kRegisters = 64 << 10;
    const bool grows = count * kernel_.workGroup.threads * kernel_.workGroup.residents > kRegisters;
    return run(text("setmaxnreg.", grows ? "inc" : "dec", ".sync.aligned.u32 ", count, ';'));
  }

  Value* emitCopyTile(const Instruction& instruction) {
    const size_t taps = instruction.pattern.empty() ? 0 : instruction.pattern[0];
    const size_t count = instruction.operands.size();
    const size_t rank = count - 2 - taps;
    const LlvmValues operands = mapped(counting(count), [&](size_t k) {
      return k < 2 + rank ? operand(instruction, k)
                          : builder_.CreateTrunc(operand(instruction, k), builder_.getInt16Ty());
    });
    return run(text("cp.async.bulk.tensor.", rank, "d.shared::cluster.global", taps > 0 ? ".im2col" : "",
                    ".mbarrier::complete_tx::bytes [$0], [$", count, ", ", operandList(2, rank), "], [$1]",
                    taps > 0 ? ", " + operandList(2 + rank, taps) : "", ';'),
               concatenated(operands, {function_.getArg(instruction.immediate + 1)}));
  }

  Value* specialRegister(const std::string& name, int64_t limit) {
    llvm::CallInst* const call = builder_.CreateCall(
        function_.getParent()->getOrInsertFunction("llvm.nvvm.read.ptx.sreg." + name, builder_.getInt32Ty()));
    call->addRangeRetAttr({llvm::APInt(32, 0), llvm::APInt(32, limit)});
    return call;
  }

  Value* emitForTarget(const Instruction& instruction) override {
    Value* const a = operand(instruction, 0);
    Value* const b = operand(instruction, 1);
    const int64_t number = instruction.immediate;
    switch (instruction.op) {
      case Op::Task: return specialRegister("ctaid.x", INT32_MAX);
      case Op::Thread: return specialRegister("tid.x", kernel_.workGroup.threads);
      case Op::Buffer: return arguments_[number];
      case Op::Scalar: return arguments_[kernel_.buffers.size() + number];
      case Op::Scratch: return function_.getParent()->getNamedGlobal("scratch");
      case Op::Fault:
        return builder_.CreateStore(builder_.CreateOr(builder_.CreateShl(arguments_.back(), 32), number),
                                    arguments_[arguments_.size() - 2]);
      case Op::Leave: return run("exit;");
      case Op::Barrier: return run("bar.sync 0;");
      case Op::Exchange:
        return byLanes(a, [&](Value* lane) {
          return compute(text("shfl.sync.bfly.b32 $0, $1, ", number, ", 31, -1;"), lane->getType(), {lane}, kOrdered);
        });
      case Op::Uniform: return compute("shfl.sync.idx.b32 $0, $1, 0, 31, -1;", a->getType(), {a}, kOrdered);
      case Op::Dot: return emitDotOfHalves(instruction);
      case Op::Exp2:
        return byLanes(a, [&](Value* lane) { return compute("ex2.approx.ftz.f32 $0, $1;", lane->getType(), {lane}); });
      case Op::Reciprocal:
        return byLanes(a, [&](Value* lane) { return compute("rcp.approx.ftz.f32 $0, $1;", lane->getType(), {lane}); });
      case Op::Narrow: return emitNarrow(instruction);
      case Op::CopyAsync:
        return run("cp.async.cg.shared.global [$0], [$1], 16, $2;",
                   {a, b, builder_.CreateSelect(operand(instruction, 2), builder_.getInt32(16), builder_.getInt32(0))});
      case Op::CommitCopies: return run("cp.async.commit_group;");
      case Op::AwaitCopies: return run(text("cp.async.wait_group ", number, ';'));
      case Op::LoadFragments:
        return vectorOf(assemble(text("ldmatrix.sync.aligned.m8n8.x4", number != 0 ? ".trans" : "", ".shared.b16 ",
                                      operandList(0, 4), ", [$4];"),
                                 std::vector<llvm::Type*>(4, builder_.getInt32Ty()), {a}, {}, kOrdered));
      case Op::MultiplyFragments: return emitMultiplyFragments(instruction);
      case Op::AwaitInputs:
        return run(number != 0 ? "griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;"
                               : "griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;");
      case Op::Prefetch: return run("prefetch.global.L2 [$0];", {operand(instruction, 0)});
      case Op::PublishScratch: return run("fence.proxy.async.shared::cta;");
      case Op::StartMultiplies: return update(instruction, 0, "wgmma.fence.sync.aligned;");
      case Op::MultiplyTiles: return emitMultiplyTiles(instruction);
      case Op::CommitMultiplies: return run("wgmma.commit_group.sync.aligned;");
      case Op::AwaitMultiplies: return update(instruction, 0, text("wgmma.wait_group.sync.aligned ", number, ';'));
      case Op::InitSignal: return run(text("mbarrier.init.shared::cta.b64 [$0], ", number, ';'), {a});
      case Op::KeepRegisters: return emitKeepRegisters(number);
      case Op::Arrive: return run("mbarrier.arrive.shared::cta.b64 _, [$0];", {a});
      case Op::ExpectBytes: return run(text("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], ", number, ';'), {a});
      case Op::AwaitSignal:
        return run(
            "{ .reg .pred over; again: mbarrier.try_wait.parity.shared::cta.b64 over, [$0], $1; @!over bra again; }",
            {a, b});
      case Op::CopyTile: return emitCopyTile(instruction);
      default: internalError("a CUDA kernel holds an instruction for another target");
    }
  }

  LlvmValues arguments_;
};

void define(llvm::Module& module, const kernel::Kernel& kernel, const std::string& name) {
  constexpr uint64_t kTensorMapBytes = 128;
  llvm::LLVMContext& context = module.getContext();
  std::vector<llvm::Type*> parameters(1 + kernel.tensorMaps, llvm::PointerType::get(context, 0));
  parameters[0] = llvm::PointerType::get(context, kGlobal);
  auto* const function =
      llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), parameters, false),
                             llvm::GlobalValue::ExternalLinkage, name, module);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setConvergent();
  function->addFnAttr("nvvm.maxntid", text(kernel.workGroup.threads));
  function->addFnAttr("nvvm.minctasm", text(kernel.workGroup.residents));
  for (unsigned k = 1; k < parameters.size(); ++k) {
    llvm::AttrBuilder map(context);
    map.addByValAttr(llvm::ArrayType::get(llvm::Type::getInt8Ty(context), kTensorMapBytes));
    function->addParamAttrs(k, map.addAlignmentAttr(64).addAttribute("nvvm.grid_constant"));
  }
  PtxEmitter(kernel, *function).emitFunction();
}

/// The oldest that will do. Saturating conversions to 16-bit floats need 8.1, and wgmma on mixed bytes 8.4.
std::string versionFor(const kernel::Kernels& kernels) {
  const auto multipliesBytes = [](const Instruction& instruction) {
    return instruction.op == Op::MultiplyTiles && !isFloat(instruction.type.element);
  };
  const auto needsLater = [&](const kernel::Kernel& kernel) {
    return std::ranges::any_of(kernel.instructions, multipliesBytes);
  };
  return std::ranges::any_of(kernels, needsLater) ? "+ptx84" : "+ptx81";
}

/// The kernel's first line is its version, and the module takes the later of the two.
void appendHandWritten(std::string& ptx, std::string_view kernel) {
  const std::string_view needed = kernel.substr(0, kernel.find('\n'));
  const size_t start = ptx.find(".version");
  const std::string present = ptx.substr(start, ptx.find('\n', start) - start);
  if (llvm::StringRef(present).compare_numeric(needed) < 0) ptx.replace(start, present.size(), needed);
  ptx += kernel.substr(needed.size());
}

/// With one kernel, or with only the declarations that all share.
std::string moduleOf(const kernel::Kernel* kernel, const std::string& name, const LlvmMachine& machine) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  llvm::Module module("kernels", context);
  machine.prepare(llvm::wrap(&module));
  auto scratch = std::make_unique<llvm::GlobalVariable>(llvm::ArrayType::get(llvm::Type::getInt8Ty(context), 0), false,
                                                        llvm::GlobalValue::ExternalLinkage, nullptr, "scratch",
                                                        llvm::GlobalValue::NotThreadLocal, kShared);
  // The swizzle of a tile repeats every eight lines.
  scratch->setAlignment(llvm::Align(1024));
  module.insertGlobalVariable(scratch.release());
  if (kernel != nullptr) define(module, *kernel, name);
  return machine.compile(llvm::wrap(&module), LLVMAssemblyFile);
}

}  // namespace

std::string compileToPtx(const std::vector<kernel::Kernel>& kernels, const std::string& architecture) {
  const std::string version = versionFor(kernels);
  const auto machine = [&] { return LlvmMachine("nvptx64-nvidia-cuda", architecture, version); };
  std::vector<std::string> modules(kernels.size());
  forEachInParallel(kernels.size(), [&](size_t k) {
    if (!kernels[k].isHandWritten()) modules[k] = moduleOf(&kernels[k], text("kernel_", k), machine());
  });
  std::string ptx = moduleOf(nullptr, "", machine());
  for (const std::string& module : modules) {
    if (!module.empty()) ptx += '\n' + module.substr(module.find(".visible .entry"));
  }
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (kernels[k].isHandWritten()) appendHandWritten(ptx, kernels[k].handWrittenAs(text("kernel_", k)));
  }
  return ptx;
}

}  // namespace ingot
