#include "backends/webgpu/values.hpp"

#include <cmath>
#include <map>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot::wgsl {
namespace {

using kernel::Type;
using enum ScalarOp;

bool isWide(DType type) { return byteSize(type) == 8; }
bool hasSign(DType type) { return isInteger(type) && !isStorageOnly(type) && isSigned(type); }

Text vectorOf(const Texts& lanes) {
  const bool same = std::ranges::count(lanes, lanes[0]) == std::ssize(lanes);
  return lanes.size() == 1 ? lanes[0] : text("vec", lanes.size(), '(', same ? lanes[0] : join(lanes), ')');
}

Text repeated(const Text& lane, int width) { return vectorOf(Texts(width, lane)); }

Text typed(const char* scalar, int width) { return width == 1 ? scalar : text("vec", width, '<', scalar, '>'); }

/// Cuts a word down to a narrower integer.
Text wrapped(const Text& value, DType type, int width) {
  const size_t spare = 32 - (8 * byteSize(type));
  if (spare == 0) return value;
  if (!hasSign(type)) return text('(', value, " & ", repeated(text(UINT32_MAX >> spare, 'u'), width), ')');
  const Text count = repeated(text(spare, 'u'), width);
  return text("((", value, " << ", count, ") >> ", count, ')');
}

Text infix(const Text& a, ScalarOp function, const Text& b) {
  static const std::map<ScalarOp, const char*> kSymbols = {
      {Add, "+"}, {Sub, "-"},        {Mul, "*"},         {Div, "/"},  {Rem, "%"},        {And, "&"},   {Or, "|"},
      {Xor, "^"}, {ShiftLeft, "<<"}, {ShiftRight, ">>"}, {Less, "<"}, {LessEqual, "<="}, {Equal, "=="}};
  invariant(kSymbols.contains(function), "WGSL has no operator for a function");
  return text('(', a, ' ', kSymbols.at(function), ' ', b, ')');
}

Text onFloats(ScalarOp function, const Text& a, const Text& b) {
  switch (function) {
    case Neg: return "(-" + a + ')';
    case Abs: return "abs(" + a + ')';
    case Floor: return "floor(" + a + ')';
    case Ceil: return "ceil(" + a + ')';
    case Round: return "round(" + a + ')';
    case Sqrt: return "square_root(" + a + ')';
    case Div: return text("divide(", a, ", ", b, ')');
    default: return function == Equal && a == b ? "!is_nan(" + a + ')' : infix(a, function, b);
  }
}

Text onIntegers(ScalarOp function, DType type, const Text& a, const Text& b, int width) {
  switch (function) {
    case Min: return text("min(", a, ", ", b, ')');
    case Max: return text("max(", a, ", ", b, ')');
    case Abs: return wrapped("abs(" + a + ')', type, width);
    case Neg: return wrapped(text('(', typed(hasSign(type) ? "i32" : "u32", width), "() - ", a, ')'), type, width);
    case ShiftLeft: return wrapped(infix(a, function, text(typed("u32", width), '(', b, ')')), type, width);
    case ShiftRight: return infix(a, function, text(typed("u32", width), '(', b, ')'));
    // Vulkan leaves the remainder of a negative number undefined, and wgpu 27 uses it all the same.
    case Rem: return hasSign(type) ? infix(a, Sub, infix(infix(a, Div, b), Mul, b)) : infix(a, function, b);
    case Add:
    case Sub:
    case Mul: return wrapped(infix(a, function, b), type, width);
    default: return infix(a, function, b);
  }
}

Text onBooleans(ScalarOp function, const Text& a, const Text& b) {
  switch (function) {
    case Min:
    case Mul: return infix(a, And, b);
    case Max: return infix(a, Or, b);
    case Xor: return text('(', a, " != ", b, ')');
    case Less: return infix('!' + a, And, b);
    case LessEqual: return infix('!' + a, Or, b);
    default: return infix(a, function, b);
  }
}

Text onWideIntegers(ScalarOp function, bool isSigned, const Text& a, const Text& b) {
  const char* const kind = isSigned ? "_i64(" : "_u64(";
  const auto less = [&](const Text& x, const Text& y) { return text("less", kind, x, ", ", y, ')'); };
  switch (function) {
    case Add: return text("add64(", a, ", ", b, ')');
    case Sub: return text("sub64(", a, ", ", b, ')');
    case Mul: return text("mul64(", a, ", ", b, ')');
    case Div: return text("divide", kind, a, ", ", b, ").xy");
    case Rem: return text("divide", kind, a, ", ", b, ").zw");
    case Min: return text("select(", b, ", ", a, ", ", less(a, b), ')');
    case Max: return text("select(", a, ", ", b, ", ", less(a, b), ')');
    case Less: return less(a, b);
    case LessEqual: return '!' + less(b, a);
    case Equal: return "all" + infix(a, Equal, b);
    case ShiftLeft: return text("shift_left64(", a, ", ", b, ".x)");
    case ShiftRight: return text("shift_right", kind, a, ", ", b, ".x)");
    case Neg: return "neg64(" + a + ')';
    case Abs: return isSigned ? "abs_i64(" + a + ')' : a;
    default: return infix(a, function, b);
  }
}

}  // namespace

Text Value::lane(int number) const {
  return width() == 1 ? pieces[number] : text(pieces[number / width()], '.', "xyzw"[number % width()]);
}

int Algebra::widthOf(Type type) {
  return isWide(type.element) ? 1 : type.lanes % 4 == 0 ? 4 : type.lanes % 2 == 0 ? 2 : 1;
}

Text Algebra::scalarType(DType type) const {
  invariant(type != DType::F64, "WGSL has no float64");
  if (type == DType::F16 && holdsHalves_) return "half";
  return type == DType::F32    ? "f32"
         : type == DType::Bool ? "bool"
         : isWide(type)        ? "wide"
         : hasSign(type)       ? "i32"
                               : "u32";
}

Text Algebra::pieceType(Type type) const { return typed(scalarType(type.element).c_str(), widthOf(type)); }

Value Algebra::byLanes(Type type, const std::function<Text(int)>& lane) {
  const int width = widthOf(type);
  return {type, mapped(counting(type.lanes / width), [&](int piece) {
            return vectorOf(mapped(counting(width), [&](int k) { return lane((piece * width) + k); }));
          })};
}

Text Algebra::constant(DType type, uint64_t bits, const Text& zero) const {
  const Scalar value{type, bits};
  if (type == DType::Bool) return bits != 0 ? "true" : "false";
  if (isWide(type)) return text("wide(", bits & UINT32_MAX, "u, ", bits >> 32, "u)");
  if (hasSign(type)) return text("i32(", value.integer(), ')');
  if (scalarType(type) == "u32") return text(bits & UINT32_MAX, 'u');
  // A constant expression may not be infinite or NaN, and a literal may lose a zero's sign.
  if (type != DType::F32 || (!std::isnormal(static_cast<float>(value.real())) && bits != 0))
    return fromBits(text('(', bits, "u | ", zero, ')'), type);
  return text(std::hexfloat, value.real(), 'f');
}

Text Algebra::cast(const Text& lane, DType from, DType to) const {
  if (from == to) return lane;
  if (to == DType::Bool)
    return isWide(from) ? text("any(", lane, " != wide())") : text('(', lane, " != ", scalarType(from), "())");
  if (from == DType::F16) return text(holdsHalves_ ? "f32(" : "widen_half(", lane, ')');
  if (to == DType::F16) return text(holdsHalves_ ? "half(" : "narrow_half(", lane, ')');
  if (from == DType::F32) {
    if (byteSize(to) >= 4) return text("saturate_", hasSign(to) ? 'i' : 'u', 8 * byteSize(to), '(', lane, ')');
    return text(scalarType(to), "(clamp(saturate_i32(", lane, "), ", rangeOf(to).lo, ", ", rangeOf(to).hi, "))");
  }
  if (to == DType::F32)
    return text(!isWide(from) ? "f32(" : hasSign(from) ? "float_of_i64(" : "float_of_u64(", lane, ')');
  if (!isWide(to)) return wrapped(text(scalarType(to), '(', lane, isWide(from) ? ".x)" : ")"), to, 1);
  return isWide(from) ? lane : hasSign(from) ? "widen_i32(" + lane + ')' : "wide(u32(" + lane + "), 0u)";
}

Value Algebra::arithmetic(const kernel::Instruction& instruction, const std::vector<Value>& operands) const {
  const ScalarOp function = instruction.function;
  const Type type = instruction.type;
  const DType from = operands.back().type.element;
  const auto formula = [&](const Texts& x, int width) {
    if (function == Select) return text("select(", x[2], ", ", x[1], ", ", x[0], ')');
    if (function == Cast) return cast(x[0], from, type.element);
    if (from == DType::F32) return onFloats(function, x[0], x.back());
    if (from == DType::Bool) return onBooleans(function, x[0], x.back());
    return isWide(from) ? onWideIntegers(function, hasSign(from), x[0], x.back())
                        : onIntegers(function, from, x[0], x.back(), width);
  };
  // The prelude's functions take scalars, and NVIDIA's compiler crashes on some divisions of vectors of integers.
  const bool callsPrelude = from == DType::F32 && (function == Sqrt || function == Equal);
  if (function == Cast || function == Div || function == Rem || isWide(from) || callsPrelude) {
    return byLanes(type,
                   [&](int k) { return formula(mapped(operands, [&](const Value& x) { return x.lane(k); }), 1); });
  }
  return {type, mapped(counting(operands[0].pieces.size()), [&](size_t k) {
            return formula(mapped(operands, [&](const Value& x) { return x.pieces[k]; }), widthOf(type));
          })};
}

Value Algebra::multiplyAdd(const Value& a, const Value& b, const Value& sum) {
  return {sum.type, mapped(counting(sum.pieces.size()), [&](size_t k) {
            return text("fma(", a.pieces[k], ", ", b.pieces[k], ", ", sum.pieces[k], ')');
          })};
}

Text Algebra::bitsOf(const Text& lane, DType type) const {
  if (type == DType::F32) return "bitcast<u32>(" + lane + ')';
  if (scalarType(type) == "half") return "narrow_half(f32(" + lane + "))";
  if (type == DType::Bool) return "u32(" + lane + ')';
  if (isWide(type) || !hasSign(type)) return lane;
  return wrapped("u32(" + lane + ')',
                 byteSize(type) == 4   ? DType::U32
                 : byteSize(type) == 2 ? DType::U16
                                       : DType::U8,
                 1);
}

Text Algebra::fromBits(const Text& bits, DType type) const {
  if (type == DType::F32) return "bitcast<f32>(" + bits + ')';
  if (scalarType(type) == "half") return "half(widen_half(" + bits + "))";
  if (type == DType::Bool) return text('(', wrapped(bits, DType::U8, 1), " != 0u)");
  return isWide(type) ? bits : wrapped(hasSign(type) ? "i32(" + bits + ')' : bits, type, 1);
}

Texts Algebra::wordsOf(const Value& value) const {
  const DType type = value.type.element;
  Texts words;
  for (int k = 0; k < value.type.lanes; ++k) {
    const Text bits = bitsOf(value.lane(k), type);
    if (const size_t place = k * byteSize(type) % 4; place != 0) {
      words.back() = text('(', words.back(), " | (", bits, " << ", 8 * place, "u))");
    } else {
      words = concatenated(words, isWide(type) ? Texts{bits + ".x", bits + ".y"} : Texts{bits});
    }
  }
  return words;
}

Value Algebra::fromWords(const Texts& words, Type type) const {
  return byLanes(type, [&](int k) {
    const size_t start = k * byteSize(type.element);
    const Text& word = words[start / 4];
    if (isWide(type.element)) return text("wide(", word, ", ", words[(start / 4) + 1], ')');
    return fromBits(start % 4 == 0 ? word : text('(', word, " >> ", 8 * (start % 4), "u)"), type.element);
  });
}

}  // namespace ingot::wgsl
