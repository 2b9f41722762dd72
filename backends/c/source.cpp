#include "backends/c/source.hpp"

#include <set>

#include "backends/c/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Type;

constexpr std::string_view kHeading =
    "/* A model's kernels. Generated: do not edit. Build it with gcc or clang, -O2 and the processor's -march. */\n";

constexpr std::string_view kPrelude =
    R"(#include <stdint.h>

#pragma GCC diagnostic ignored "-Wpedantic"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wpsabi"

/* Only FMA may round a product and a sum once, so that x - max(x) is exactly 0. */
#define FMA(T, a, b, c) ((a) * (b) + (c))
#define FMA_f32x4 FMA
#define FMA_f32x8 FMA
#define FMA_f32x16 FMA
#ifdef __clang__
#pragma STDC FP_CONTRACT ON
#else
#pragma GCC optimize("fp-contract=off")
#ifdef __FMA__
#undef FMA_f32x4
#undef FMA_f32x8
#define FMA_f32x4(T, a, b, c) __builtin_ia32_vfmaddps(a, b, c)
#define FMA_f32x8(T, a, b, c) __builtin_ia32_vfmaddps256(a, b, c)
#elif defined(__ARM_FEATURE_FMA) && defined(__ARM_NEON)
#include <arm_neon.h>
#undef FMA_f32x4
#define FMA_f32x4(T, a, b, c) (T) vfmaq_f32((float32x4_t)(c), (float32x4_t)(a), (float32x4_t)(b))
#endif
#ifdef __AVX512F__
#undef FMA_f32x16
#define FMA_f32x16(T, a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4)
#endif
#endif

#define SPLAT(T, x) ((x) - (T){0})
#define BITS(T, x) ((union { __typeof__(x) from; T to; }){x}).to
#define BLEND(mask, a, b) \
  ({ const __auto_type m_ = (mask); (__typeof__(a))(((__typeof__(m_))(a) & m_) | ((__typeof__(m_))(b) & ~m_)); })
#define EACH_LANE(T, value) ({ T r_; for (unsigned k = 0; k < sizeof r_ / sizeof r_[0]; ++k) r_[k] = (value); r_; })
#define SATURATE(T, x, lo, hi) ((x) != (x) ? (T)0 : (x) <= (lo) ? (T)(lo) : (x) >= (hi) ? (T)(hi) : (T)(x))

/* Scratch memory is used with one type after another, and a vector in memory is aligned only to its elements. */
#define SCALAR(name, C) typedef C name __attribute__((may_alias))
#define VECTOR(name, C, lanes) \
  typedef C name __attribute__((vector_size(lanes * sizeof(C)))); \
  typedef name name##_in_memory __attribute__((may_alias, aligned(sizeof(C))))

)";

DType registerType(DType type) {
  if (type == DType::Bool) return DType::I32;
  return isStorageOnly(type) ? (byteSize(type) == 2 ? DType::U16 : DType::U8) : type;
}

std::string elementName(DType type) {
  return text(isFloat(type) ? 'f' : isSigned(type) ? 'i' : 'u', 8 * byteSize(type));
}

std::string standardName(DType type) {
  if (isFloat(type)) return type == DType::F32 ? "float" : "double";
  return text(isSigned(type) ? "int" : "uint", 8 * byteSize(type), "_t");
}

/// What the kernels' text needs declared before it.
struct Declarations {
  std::set<std::string> types;
  int64_t zeroBytes = 0;

  std::string print() const {
    return text(kPrelude, join(types, ""), "\nstatic const _Alignas(64) uint8_t zeros[", zeroBytes + 1, "] = {0};\n");
  }
};

class VectorCPrinter : CPrinter {
 public:
  VectorCPrinter(const kernel::Kernel& kernel, Declarations& declarations)
      : CPrinter(kernel), declarations_(declarations) {}

  std::string print(const std::string& name) {
    name_ = name;
    std::string callees;
    for (size_t k = 0; k < kernel_.callees.size(); ++k)
      callees += VectorCPrinter(kernel_.callees[k], declarations_).print(text(name, '_', k));
    line(text("\n__attribute__((noinline)) static int32_t ", name,
              "(void* const* buffers, const int64_t* sizes, int64_t first, int64_t last, void* scratch) {"));
    line("  int32_t status = 0;");
    for (size_t k = 0; k < kernel_.buffers.size(); ++k) line(text("  void* const buffer", k, " = buffers[", k, "];"));
    for (size_t k = 0; k < kernel_.scalars; ++k) line(text("  const int64_t size", k, " = sizes[", k, "];"));
    line("  for (int64_t task = first; task < last; ++task) {");
    printBody(kernel_.body, 2);
    line("  }\n  return status;\n}");
    return callees + take();
  }

 private:
  Text typeName(Type type) const override {
    const DType element = registerType(type.element);
    const Text name = elementName(element) + (type.lanes == 1 ? "" : text('x', type.lanes));
    declarations_.types.insert(type.lanes == 1
                                   ? text("SCALAR(", name, ", ", standardName(element), ");\n")
                                   : text("VECTOR(", name, ", ", standardName(element), ", ", type.lanes, ");\n"));
    return name;
  }

  Text addressType(const Instruction& address) const override {
    return typeName(inMemory({address.type.element})) + '*';
  }
  Text laneOf(const Text& vector, const Text& lane) const override { return text(vector, '[', lane, ']'); }
  Text unrollPragma() const override { return "#pragma GCC unroll"; }

  Text vectorOf(Type type, const Texts& lanes) const override {
    if (std::ranges::count(lanes, lanes[0]) != type.lanes) return text("((", typeName(type), "){", join(lanes), "})");
    if (isFloat(registerType(type.element))) return text("SPLAT(", typeName(type), ", ", lanes[0], ')');
    return text("SPLAT(", typeName(type), ", (", typeName({type.element}), ')', asOneTerm(lanes[0]), ')');
  }

  Text everyLane(Type type, const ForLane& value) const override {
    return type.lanes == 1 ? value("0") : text("EACH_LANE(", typeName(type), ", ", value("k"), ')');
  }

  void forEveryLane(int lanes, const ForLane& statement) override {
    line(lanes == 1 ? statement("0") : text("for (int k = 0; k < ", lanes, "; ++k) ", statement("k")));
  }

  /// `formula` gets each argument's lane.
  Text eachLane(Type type, const Texts& arguments, const std::function<Text(const Texts&)>& formula) const {
    if (type.lanes == 1) return formula(arguments);
    return everyLane(type, [&](const Text& k) {
      return formula(mapped(arguments, [&](const Text& each) { return laneOf(asOneTerm(each), k); }));
    });
  }

  Text converted(const Text& value, DType from, Type to) const override {
    if (from == DType::F16 || to.element == DType::F16) {
      return eachLane(to, {value}, [&](const Texts& lane) {
        return from == DType::F16 ? text("(float)BITS(_Float16, (uint16_t)", lane[0], ')')
                                  : text("BITS(uint16_t, (_Float16)", lane[0], ')');
      });
    }
    if (isFloat(from) && !isFloat(to.element)) {
      const Text limit = text(isSigned(to.element) ? "INT" : "UINT", 8 * byteSize(to.element));
      return eachLane(to, {value}, [&](const Texts& lane) {
        return text("SATURATE(", typeName({to.element}), ", ", lane[0], ", ",
                    isSigned(to.element) ? limit + "_MIN" : "0", ", ", limit, "_MAX)");
      });
    }
    return to.lanes == 1 ? text('(', typeName(to), ')', asOneTerm(value))
                         : text("__builtin_convertvector(", value, ", ", typeName(to), ')');
  }

  Text reinterpreted(const Text& value, Type to) const override {
    return to.lanes == 1 ? text("BITS(", typeName(to), ", ", value, ')')
                         : text("((", typeName(to), ')', asOneTerm(value), ')');
  }

  Text blended(const Text& condition, const Text& ifTrue, const Text& ifFalse) const override {
    return text("BLEND(", condition, ", ", ifTrue, ", ", ifFalse, ')');
  }

  Text called(const Text& function, Type type, const Texts& arguments) const override {
    const Text name = typeName(type);
    if (function == "fma") {
      const bool isNative = name == "f32x4" || name == "f32x8" || name == "f32x16";
      return text(isNative ? "FMA_" + name : "FMA", '(', name, ", ", join(arguments), ')');
    }
    if (isFloat(type.element)) {
      return eachLane(type, arguments, [&](const Texts& lane) {
        return text("__builtin_", function, type.element == DType::F32 ? "f(" : "(", lane[0], ')');
      });
    }
    const Text& a = arguments[0];
    if (function == "abs" && !isSigned(type.element)) return a;
    const Text b = function == "abs" ? text('(', name, ")(-", a, ')') : arguments[1];
    const Text test = a + (function == "min" ? " < " : " > ") + b;
    return type.lanes == 1 ? text(test, " ? ", a, " : ", b) : blended(test, a, b);
  }

  Text run(const Instruction& access) const {
    return text("*(", typeName(inMemory(access.type)), "_in_memory*)", operand(access, 0));
  }
  Text loadedRun(const Instruction& load) const override { return run(load); }
  void storeRun(const Instruction& store, const Text& value) override { line(run(store) + " = " + value + ';'); }

  Text callOf(const Instruction& call) {
    const auto listOf = [&](size_t first, size_t end) {
      return join(concatenated(mapped(counting(first, end), [&](size_t k) { return operand(call, k); }), {"0"}));
    };
    const size_t firstScalar = 2 + kernel_.callees[call.immediate].buffers.size();
    return text(name_, '_', call.immediate, "((void* const[]){", listOf(2, firstScalar), "}, (const int64_t[]){",
                listOf(firstScalar, call.operands.size()), "}, ", operand(call, 0), ", ", operand(call, 1),
                ", scratch)");
  }

  /// `sum` plus the products of two words of bytes or of bfloat16.
  static Text plusProducts(DType type, Text sum, const Text& a, const Text& b) {
    for (int bit = 0; bit < 32 && type == DType::I32; bit += 8)
      sum += text(" + (uint8_t)(", a, " >> ", bit, ") * (int8_t)(", b, " >> ", bit, ')');
    for (int bit = 16; bit >= 0 && type == DType::F32; bit -= 16)
      sum += text(" + BITS(float, ", a, " >> ", bit, " << 16) * BITS(float, ", b, " >> ", bit, " << 16)");
    return sum;
  }

  Text dot(const Instruction& instruction) const {
    const Type type = instruction.type;
    const Texts operands = mapped(counting(3), [&](size_t k) { return operand(instruction, k); });
    if (type.element != DType::F16)
      return eachLane(type, operands, [&](const Texts& x) { return plusProducts(type.element, x[0], x[1], x[2]); });
    const Texts halves = {reinterpreted(operands[1], type), reinterpreted(operands[2], type), operands[0]};
    return eachLane(type, halves, [&](const Texts& lane) {
      const Texts wide = mapped(lane, [&](const Text& half) { return converted(half, DType::F16, {DType::F32}); });
      return converted(text("__builtin_fmaf(", join(wide), ')'), DType::F32, {DType::F16});
    });
  }

  static Text loop(char counter, const auto& count) {
    return text("for (int ", counter, " = 0; ", counter, " < ", count, "; ++", counter, ") ");
  }

  Text productOfParts(const Instruction& instruction) const {
    using namespace kernel::parts;
    const Text left = text(asOneTerm(operand(instruction, 1)), "[p * ", kPartWords, " + i * ", kWords, " + k]");
    const Text right = text(asOneTerm(operand(instruction, 2)), "[q * ", kPartWords, " + (j / ", kWords, " * ", kWords,
                            " + k) * ", kWords, " + j % ", kWords, ']');
    return text(loop('i', instruction.immediate), loop('j', kernel::kBlockSide), loop('q', instruction.pattern[0]),
                loop('p', text(kCount, " - q")), "{ float more = 0; ", loop('k', kWords),
                "more = ", plusProducts(DType::F32, "more", left, right), "; ", asOneTerm(operand(instruction, 0)),
                "[i * ", kernel::kBlockSide, " + j] += more; }");
  }

  Text blockProduct(const Instruction& instruction) const {
    const auto element = [&](size_t matrix, const char* line, int64_t stride, const char* along) {
      return text(asOneTerm(operand(instruction, matrix)), '[', line, " * ", stride, " + ", along, ']');
    };
    const Text sum = element(0, "i", kernel::kBlockSide, "j");
    const Text more = plusProducts(instruction.type.element, sum, element(1, "i", instruction.pattern[0], "k"),
                                   element(2, "k", instruction.pattern[1], "j"));
    return text(loop('i', kernel::kBlockSide), loop('j', kernel::kBlockSide), loop('k', instruction.immediate), sum,
                " = ", more);
  }

  Text forTarget(const Instruction& instruction) override {
    const int64_t number = instruction.immediate;
    switch (instruction.op) {
      case Op::Dot: return dot(instruction);
      case Op::MultiplyAdd:
        return eachLane(instruction.type, mapped(counting(3), [&](size_t k) { return operand(instruction, k); }),
                        [](const Texts& lane) { return text("__builtin_fmaf(", join(lane), ')'); });
      case Op::HoldSums:
        return text("if (!", asOneTerm(operand(instruction, 1)), ") ",
                    loop('i', kernel::kBlockSide * kernel::kBlockSide), asOneTerm(operand(instruction, 0)), "[i] = 0");
      case Op::ReturnSums: return "(void)0";
      case Op::MultiplyBlocks: return blockProduct(instruction);
      case Op::MultiplyParts: return productOfParts(instruction);
      case Op::Task: return "task";
      case Op::Call: return callOf(instruction);
      case Op::FirstTask: return "first";
      case Op::Scalar: return text("size", number);
      case Op::Buffer: return text("buffer", number);
      case Op::Scratch: return "scratch";
      case Op::Zeros: declarations_.zeroBytes = std::max(declarations_.zeroBytes, number); return "(void*)zeros";
      case Op::Either:
        return text(operand(instruction, 0), " ? ", operand(instruction, 1), " : ", operand(instruction, 2));
      case Op::Prefetch: return text("__builtin_prefetch(", operand(instruction, 0), ", 0, ", 4 - number, ')');
      case Op::Fault: return text("status = ", number);
      default: internalError("a kernel for C holds an instruction for another target");
    }
  }

  Declarations& declarations_;
  std::string name_;
};

}  // namespace

std::string printAloneInC(const kernel::Kernel& kernel) {
  Declarations declarations;
  const std::string function = VectorCPrinter(kernel, declarations).print("kernel_0");
  return declarations.print() + function;
}

std::string printC(const kernel::Kernels& kernels, const std::string& tableSymbol, uint64_t fingerprint) {
  Declarations declarations;
  std::string functions;
  // These come first, where the prelude's macros and pragmas cannot reach them.
  std::string handWritten;
  std::vector<std::string> names;
  for (size_t k = 0; k < kernels.size(); ++k) {
    names.push_back(text(kernels[k].isHandWritten() ? tableSymbol : "kernel", '_', k));
    handWritten += kernels[k].handWrittenAs(names[k]);
    if (!kernels[k].isHandWritten()) functions += VectorCPrinter(kernels[k], declarations).print(names[k]);
  }
  return text(kHeading, handWritten, declarations.print(), functions,
              "\nconst struct {\n  uint64_t fingerprint, count;\n  int32_t (*kernels[", kernels.size() + 1,
              "])(void* const*, const int64_t*, int64_t, int64_t, void*);\n} ", tableSymbol, " = {", fingerprint, "u, ",
              kernels.size(), ", {", kernels.empty() ? "0" : join(names), "}};\n");
}

}  // namespace ingot
