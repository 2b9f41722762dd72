#include "backends/opencl/source.hpp"

#include "backends/c/printer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Type;

// Float16 is a storage type, which needs no extension. Sums in it are emulated where that is missing.
constexpr std::string_view kPrelude = R"(#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define HALF_CONVERSIONS(N)                                                                         \
  float##N widen_half##N(ushort##N bits) { return vload_half##N(0, (const half*)&bits); }           \
  ushort##N narrow_half##N(float##N value) {                                                        \
    ushort##N bits;                                                                                 \
    vstore_half##N##_rte(value, 0, (half*)&bits);                                                   \
    return bits;                                                                                    \
  }
HALF_CONVERSIONS()
HALF_CONVERSIONS(2)
HALF_CONVERSIONS(4)
HALF_CONVERSIONS(8)

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define HALF_FMA(A, B, SUM) as_ushort4(fma(as_half4(A), as_half4(B), as_half4(SUM)))
#else
#define HALF_FMA(A, B, SUM) narrow_half4(FMA(widen_half4(A), widen_half4(B), widen_half4(SUM)))
#endif

// The runtime defines these two for a device that needs them.
#ifdef EMULATES_FMA
#define FMA(A, B, SUM) ((A) * (B) + (SUM))
#else
#define FMA fma
#endif

#ifdef ROUNDS_ROUGHLY
// A quotient or a root is a few units off, so the low words of the significands' products give the exact remainder.
#define EXPONENT(N, X) (as_uint##N(X) >> 23 & 255u)
#define DIGITS(N, X) ((as_uint##N(X) & 0x7fffffu) | 0x800000u)
#define MENDED(N, X, REST, DIVISOR) \
  X + convert_float##N(as_int##N(REST)) / convert_float##N(DIVISOR) * as_float##N((as_uint##N(X) & 0xff800000u) - (23u << 23))
#define EXACT_ROUNDING(N)                                                                           \
  float##N divide##N(float##N a, float##N b) {                                                      \
    const float##N q = a / b;                                                                       \
    const uint##N shift = EXPONENT(N, a) + 150u - EXPONENT(N, b) - EXPONENT(N, q);                  \
    const uint##N rest = (DIGITS(N, a) << shift) - DIGITS(N, q) * DIGITS(N, b);                     \
    return EXPONENT(N, q) - 48u < 207u && min(EXPONENT(N, a), EXPONENT(N, b)) > 0u                  \
               ? MENDED(N, q, rest, DIGITS(N, b)) : q;                                              \
  }                                                                                                 \
  float##N square_root##N(float##N x) {                                                             \
    const float##N s = sqrt(x);                                                                     \
    const uint##N shift = EXPONENT(N, x) + 150u - 2u * EXPONENT(N, s);                              \
    const uint##N rest = (DIGITS(N, x) << shift) - DIGITS(N, s) * DIGITS(N, s);                     \
    return EXPONENT(N, x) - 1u < 254u && x > 0.0f ? MENDED(N, s, rest, 2u * DIGITS(N, s)) : s;      \
  }
EXACT_ROUNDING()
EXACT_ROUNDING(2)
EXACT_ROUNDING(4)
EXACT_ROUNDING(8)
#define DIVIDE(N, A, B) divide##N(A, B)
#define SQUARE_ROOT(N, X) square_root##N(X)
#else
#define DIVIDE(N, A, B) ((A) / (B))
#define SQUARE_ROOT(N, X) sqrt(X)
#endif

// The texel that holds an element, and the element's place in it.
#define TEXEL(K, ELEMENT) (int2)((int)((ELEMENT) >> 2) & ((1 << log_width##K) - 1), (int)((ELEMENT) >> 2 >> log_width##K))
#define READ_TEXEL(K, ELEMENT) read_imagef(image##K, TEXEL(K, ELEMENT))
float channel(float4 texel, long element) {
  const float2 pair = element & 2 ? texel.hi : texel.lo;
  return element & 1 ? pair.hi : pair.lo;
}
)";

std::string suffixOf(int lanes) { return lanes == 1 ? "" : text(lanes); }

/// Selects `count` lanes of a vector. Each is one hexadecimal digit.
std::string swizzleOf(int first, int count) {
  return ".s" + std::string(std::string_view("0123456789abcdef").substr(first, count));
}

class OpenClPrinter : CPrinter {
 public:
  using CPrinter::CPrinter;

  std::string print(size_t number) {
    constexpr size_t kMostArguments = 1024 / sizeof(int64_t);
    const bool listsNumbers = (2 * kernel_.buffers.size()) + kernel_.scalars + 2 > kMostArguments;
    Texts parameters;
    Texts listed;
    const auto addNumber = [&](const Text& name) {
      listsNumbers ? listed.push_back(text("  const long ", name, " = numbers[", listed.size(), "];"))
                   : void(parameters.back() += ", long " + name);
    };
    for (size_t k = 0; k < kernel_.buffers.size(); ++k) {
      const char* const access = kernel_.buffers[k].use == kernel::Parameter::Use::Written ? "write" : "read";
      const bool isImage = kernel_.buffers[k].isImage;
      parameters.push_back(isImage ? text("__", access, "_only image2d_t image", k)
                                   : text(qualifierOf(k), " uchar* restrict memory", k));
      addNumber(text(isImage ? "log_width" : "start", k));
    }
    for (size_t k = 0; k < kernel_.scalars; ++k)
      listsNumbers ? addNumber(text("size", k)) : parameters.push_back(text("long size", k));
    if (listsNumbers) parameters.emplace_back("__global const long* restrict numbers");
    if (kernel_.mayFault) parameters.emplace_back("__global long* status, long launch");
    line(text("\n__kernel __attribute__((reqd_work_group_size(", kernel_.workGroup.threads, ", 1, 1)))"));
    line(text("void kernel_", number, "(\n    ", join(parameters, ",\n    "), ") {"));
    if (const int64_t bytes = kernel_.workGroup.scratchBytes; bytes > 0)
      line(text("  __local uint4 scratch[", bytes / 16, "];"));
    for (const Text& number : listed) line(number);
    printBody(kernel_.body);
    line("}");
    return take();
  }

 private:
  Text qualifierOf(size_t buffer) const {
    return kernel_.buffers[buffer].use == kernel::Parameter::Use::Written ? "__global" : "__global const";
  }

  Text pointerType(const Instruction& origin, int lanes) const {
    return text(origin.op == Op::Scratch ? "__local" : qualifierOf(origin.immediate), ' ',
                typeName(inMemory({origin.type.element, lanes})), '*');
  }

  Text typeName(Type type) const override {
    const size_t bytes = byteSize(type.element);
    const char* const integer = bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long";
    const Text element = type.element == DType::F32   ? "float"
                         : type.element == DType::F64 ? "double"
                         : type.element == DType::Bool
                             ? "int"
                             : text(isInteger(type.element) && isSigned(type.element) ? "" : "u", integer);
    return element + suffixOf(type.lanes);
  }

  bool isImage(const Instruction& origin) const {
    return origin.op == Op::Buffer && kernel_.buffers[origin.immediate].isImage;
  }

  /// An address in an image is the number of an element.
  Text addressType(const Instruction& origin) const override {
    return isImage(origin) ? "const long" : pointerType(origin, 1);
  }

  /// Images convert float16 themselves. The kernel converts back, and the driver's compiler may drop both.
  Text asStored(const Text& floats, Type type) const { return converted(floats, DType::F32, type); }

  Text element(kernel::Id address, const Text& offset) const override {
    const Instruction& origin = kernel_.originOf(address);
    if (!isImage(origin)) return CPrinter::element(address, offset);
    const Text place = nameOf(address) + " + " + offset;
    return asStored(text("channel(READ_TEXEL(", origin.immediate, ", ", place, "), ", place, ')'), origin.type);
  }

  Text loadedTexels(const Instruction& load) const {
    const Type type = load.type;
    const Instruction& origin = kernel_.originOf(load.operands[0]);
    if ((load.immediate & kernel::kAligned) == 0 || type.lanes % 4 != 0) {
      return vectorOf(type, mapped(counting(type.lanes), [&](size_t k) { return element(load.operands[0], text(k)); }));
    }
    const auto texel = [&](size_t k) {
      return text("READ_TEXEL(", origin.immediate, ", ", operand(load, 0), " + ", 4 * k, ')');
    };
    return asStored(vectorOf({DType::F32, type.lanes}, mapped(counting(type.lanes / 4), texel)), type);
  }

  void storeTexels(const Instruction& store, const Text& value) {
    const Type type = store.type;
    const int64_t image = kernel_.originOf(store.operands[0]).immediate;
    const Text floats = converted(value, type.element, {DType::F32, type.lanes});
    for (int first = 0; first < type.lanes; first += 4) {
      line(text("write_imagef(image", image, ", TEXEL(", image, ", ", operand(store, 0), " + ", first, "), ", floats,
                swizzleOf(first, 4), ");"));
    }
  }

  Text laneOf(const Text& vector, const Text& lane) const override { return vector + swizzleOf(std::stoi(lane), 1); }

  Text vectorOf(Type type, const Texts& lanes) const override {
    const bool same = std::ranges::count(lanes, lanes[0]) == type.lanes;
    return text('(', typeName(type), ")(", same ? lanes[0] : join(lanes), ')');
  }

  Text converted(const Text& value, DType from, Type to) const override {
    if (from == to.element) return '(' + value + ')';
    if (from == DType::F16) return text("widen_half", suffixOf(to.lanes), '(', value, ')');
    if (to.element == DType::F16) return text("narrow_half", suffixOf(to.lanes), '(', value, ')');
    // NVIDIA's compiler sees through a cast, and not through a call: it would divide by a converted 32 the long way.
    if (to.lanes == 1 && !isFloat(from) && !isFloat(to.element))
      return text("((", typeName(to), ')', asOneTerm(value), ')');
    if (!isFloat(from) || isFloat(to.element)) return text("convert_", typeName(to), '(', value, ')');
    // NaN should become 0, but where either type has 64 bits NVIDIA's compiler sets the top bit.
    const bool isWide = byteSize(from) == 8 || byteSize(to.element) == 8;
    const Text number = text("isnan(", value, ") ? (", typeName({from, to.lanes}), ")0 : ", asOneTerm(value));
    return text("convert_", typeName(to), "_sat(", isWide ? number : value, ')');
  }

  Text reinterpreted(const Text& value, Type to) const override { return text("as_", typeName(to), '(', value, ')'); }

  Text blended(const Text& condition, const Text& ifTrue, const Text& ifFalse) const override {
    return text("select(", ifFalse, ", ", ifTrue, ", ", condition, ')');
  }

  /// Bitwise operators on signs can become `~(x >> 31) & y`, which NVIDIA's assembler (12.9, 13.0) may take for 0.
  Text logic(const Instruction& instruction) const override {
    const Text result =
        operand(instruction, 0) + (instruction.function == ScalarOp::And ? " && " : " || ") + operand(instruction, 1);
    return instruction.type.lanes == 1 ? result : "-(" + result + ')';
  }

  Text called(const Text& function, Type type, const Texts& arguments) const override {
    const bool isSingle = type.element == DType::F32;
    if (isSingle && function == "sqrt") return text("SQUARE_ROOT(", suffixOf(type.lanes), ", ", arguments[0], ')');
    return text(isSingle && function == "fma" ? "FMA" : function, '(', join(arguments), ')');
  }

  Text quotient(Type type, const Text& a, const Text& b) const override {
    return type.element == DType::F32 ? text("DIVIDE(", suffixOf(type.lanes), ", ", a, ", ", b, ')')
                                      : CPrinter::quotient(type, a, b);
  }

  /// An aligned vector moves in pieces of at most 16 bytes, through a pointer to such pieces.
  static int pieceLanes(const Instruction& access) {
    return std::min(access.type.lanes, static_cast<int>(16 / byteSize(access.type.element)));
  }

  Text piece(const Instruction& access, int number) const {
    return text("((", pointerType(kernel_.originOf(access.operands[0]), pieceLanes(access)), ')', operand(access, 0),
                ")[", number, ']');
  }

  Text loadedRun(const Instruction& load) const override {
    if (isImage(kernel_.originOf(load.operands[0]))) return loadedTexels(load);
    const int lanes = load.type.lanes;
    if ((load.immediate & kernel::kAligned) == 0) return text("vload", lanes, "(0, ", operand(load, 0), ')');
    return vectorOf(inMemory(load.type),
                    mapped(counting(lanes / pieceLanes(load)), [&](int k) { return piece(load, k); }));
  }

  void storeRun(const Instruction& store, const Text& value) override {
    if (isImage(kernel_.originOf(store.operands[0]))) return storeTexels(store, value);
    const int lanes = store.type.lanes;
    if ((store.immediate & kernel::kAligned) == 0)
      return line(text("vstore", lanes, '(', value, ", 0, ", operand(store, 0), ");"));
    const int width = pieceLanes(store);
    for (int first = 0; first < lanes; first += width) {
      line(text(piece(store, first / width), " = ", value, width == lanes ? "" : swizzleOf(first, width), ';'));
    }
  }

  Text forTarget(const Instruction& instruction) override {
    const int64_t number = instruction.immediate;
    switch (instruction.op) {
      case Op::Dot:
        return text("HALF_FMA(", operand(instruction, 1), ", ", operand(instruction, 2), ", ", operand(instruction, 0),
                    ')');
      case Op::Task: return "get_group_id(0)";
      case Op::Thread: return "get_local_id(0)";
      case Op::Scalar: return text("size", number);
      case Op::Buffer:
        return isImage(instruction) ? "0"
                                    : text('(', addressType(instruction), ")(memory", number, " + start", number, ')');
      case Op::Scratch: return text('(', addressType(instruction), ")scratch");
      case Op::Fault: return text("*status = launch << 32 | ", number);
      case Op::Leave: return "return";
      case Op::Barrier: return "barrier(CLK_LOCAL_MEM_FENCE)";
      default: internalError("an OpenCL kernel holds an instruction for another target");
    }
  }
};

}  // namespace

std::string printOpenCl(const std::vector<kernel::Kernel>& kernels) {
  std::string source(kPrelude);
  for (size_t k = 0; k < kernels.size(); ++k) {
    if (!kernels[k].isHandWritten()) source += OpenClPrinter(kernels[k]).print(k);
  }
  // Last, so that their pragmas reach no generated kernel.
  for (size_t k = 0; k < kernels.size(); ++k) source += kernels[k].handWrittenAs(text("kernel_", k));
  return source;
}

}  // namespace ingot
