#include "backends/c/printer.hpp"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>

#include "compiler/support/error.hpp"
#include "compiler/support/sequences.hpp"

namespace ingot {
namespace {

using kernel::Instruction;
using kernel::Op;
using kernel::Type;

DType integerOfSize(size_t bytes, bool isSigned) {
  if (bytes == 1) return isSigned ? DType::I8 : DType::U8;
  if (bytes == 2) return isSigned ? DType::I16 : DType::U16;
  if (bytes == 4) return isSigned ? DType::I32 : DType::U32;
  return isSigned ? DType::I64 : DType::U64;
}

size_t registerBytes(DType type) { return type == DType::Bool ? 4 : byteSize(type); }

const char* symbolOf(ScalarOp function) {
  switch (function) {
    case ScalarOp::Add: return " + ";
    case ScalarOp::Sub: return " - ";
    case ScalarOp::Mul: return " * ";
    case ScalarOp::Div: return " / ";
    case ScalarOp::Rem: return " % ";
    case ScalarOp::And: return " & ";
    case ScalarOp::Or: return " | ";
    case ScalarOp::Xor: return " ^ ";
    case ScalarOp::ShiftLeft: return " << ";
    case ScalarOp::ShiftRight: return " >> ";
    case ScalarOp::Less: return " < ";
    case ScalarOp::LessEqual: return " <= ";
    case ScalarOp::Equal: return " == ";
    default: internalError(text("no operator computes ", function));
  }
}

/// The shortest literal that reads back as this value.
template <typename Float>
std::string literalOf(Float value) {
  std::array<char, 32> digits{};
  std::string literal(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  if (literal.find_first_of(".e") == std::string::npos) literal += ".0";
  return literal;
}

bool wrapsAround(const Instruction& instruction) {
  using enum ScalarOp;
  return instruction.op == Op::Arithmetic && !isFloat(instruction.type.element) &&
         instruction.immediate != kernel::kExact &&
         contains(std::array{Add, Sub, Mul, Neg, ShiftLeft}, instruction.function);
}

/// Only unsigned arithmetic wraps around, and a scalar narrower than int would be promoted to a signed one.
Type wrappingType(Type type) {
  const size_t bytes = registerBytes(type.element);
  return {integerOfSize(type.lanes == 1 ? std::max<size_t>(bytes, 4) : bytes, false), type.lanes};
}

/// A small constant needs no type of its own beside a scalar of at least 32 bits, whose type it takes.
std::optional<std::string> bareNumber(const kernel::Kernel& kernel, const Instruction& user, size_t position) {
  const Instruction& number = kernel.instructions[user.operands[position]];
  const Instruction& other = kernel.instructions[user.operands[user.operands.size() - 1 - position]];
  const Type type = number.type;
  if (number.op != Op::Constant || other.op == Op::Constant || type.lanes > 1 || !isInteger(type.element) ||
      byteSize(type.element) < 4 ||
      (position == 0 && contains(std::array{ScalarOp::ShiftLeft, ScalarOp::ShiftRight}, user.function))) {
    return std::nullopt;
  }
  const int64_t value = Scalar{type.element, static_cast<uint64_t>(number.immediate)}.integer();
  return value > INT32_MIN && value <= INT32_MAX ? std::optional(text(value)) : std::nullopt;
}

}  // namespace

Type CPrinter::inMemory(Type type) { return {type.element == DType::Bool ? DType::U8 : type.element, type.lanes}; }

CPrinter::Text CPrinter::asOneTerm(const Text& value) {
  const auto afterName = std::ranges::find_if(value, [](char c) { return std::isalnum(c) == 0 && c != '_'; });
  int depth = 0;
  for (auto next = afterName; next != value.end(); ++next) {
    depth += static_cast<int>(*next == '(') - static_cast<int>(*next == ')');
    if (depth == 0 && next + 1 != value.end()) return '(' + value + ')';
  }
  return value;
}

Type CPrinter::operandType(const Instruction& instruction, size_t position) const {
  return kernel_.instructions[instruction.operands[position]].type;
}

CPrinter::Text CPrinter::element(kernel::Id address, const Text& offset) const {
  return text(names_[address], '[', offset, ']');
}

CPrinter::Text CPrinter::lane(const Instruction& instruction, size_t position, const Text& number) const {
  const Text& whole = operand(instruction, position);
  return operandType(instruction, position).lanes == 1 ? whole : laneOf(whole, number);
}

CPrinter::Text CPrinter::byLanes(Type type, const std::function<Text(int)>& laneValue) const {
  return type.lanes == 1 ? laneValue(0) : vectorOf(type, mapped(counting(type.lanes), laneValue));
}

CPrinter::Text CPrinter::everyLane(Type type, const ForLane& value) const {
  return byLanes(type, [&](int k) { return value(text(k)); });
}

void CPrinter::forEveryLane(int lanes, const ForLane& statement) {
  for (int k = 0; k < lanes; ++k) line(statement(text(k)));
}

void CPrinter::line(const Text& statement) { out_ << std::string(size_t{2} * depth_, ' ') << statement << '\n'; }

void CPrinter::printBody(const kernel::Body& body, int indent) {
  depth_ += indent;
  for (const kernel::Id id : body) print(id);
  depth_ -= indent;
}

void CPrinter::printBlock(const Text& head, const kernel::Body& body) {
  line(head + " {");
  printBody(body);
  line("}");
}

void CPrinter::print(kernel::Id id) {
  const Instruction& instruction = kernel_.instructions[id];
  if (nested_[id] || instruction.op == Op::Scalar) {
    names_[id] = asOneTerm(valueOf(instruction));
    if (wrapsAround(instruction)) unsigned_[id] = '(' + unsignedArithmetic(instruction) + ')';
    return;
  }
  const Text& name = names_[id] = text('v', id);
  switch (instruction.op) {
    case Op::Constant:
      if (instruction.type.lanes > 1) break;
      names_[id] = valueOf(instruction);
      return;
    case Op::Buffer:
    case Op::Scratch:
    case Op::Zeros:
    case Op::Either:
    case Op::Advance: return line(text(addressType(kernel_.originOf(id)), ' ', name, " = ", valueOf(instruction), ';'));
    case Op::Variable: return line(text(typeName(instruction.type), ' ', name, ';'));
    case Op::Set: return line(text(operand(instruction, 0), " = ", operand(instruction, 1), ';'));
    case Op::Store:
    case Op::Scatter: return printStore(instruction);
    case Op::For: {
      const Text& counter = names_[instruction.operands[0]] = text('n', instruction.operands[0]);
      line(text(unrollPragma(), ' ', instruction.immediate));
      return printBlock(text("for (", typeName(operandType(instruction, 0)), ' ', counter, " = 0; ", counter, " < ",
                             term(instruction, 1), "; ++", counter, ')'),
                        instruction.bodies[0]);
    }
    case Op::If:
      printBlock(text("if (", operand(instruction, 0), ')'), instruction.bodies[0]);
      if (!instruction.bodies[1].empty()) printBlock("else", instruction.bodies[1]);
      return;
    default: break;
  }
  if (kernel::hasEffects(instruction.op)) return line(forTarget(instruction) + ';');
  line(text("const ", typeName(instruction.type), ' ', name, " = ", valueOf(instruction), ';'));
}

CPrinter::Text CPrinter::valueOf(const Instruction& instruction) {
  const Type type = instruction.type;
  switch (instruction.op) {
    case Op::Constant: return byLanes(type, [&](int) { return constant({type.element}, instruction.immediate); });
    case Op::Ramp: return byLanes(type, [&](int k) { return constant({type.element}, k); });
    case Op::Advance: return operand(instruction, 0) + " + " + term(instruction, 1);
    case Op::Arithmetic: return arithmetic(instruction);
    case Op::Reinterpret: return reinterpreted(operand(instruction, 0), type);
    case Op::Splat: return byLanes(type, [&](int) { return operand(instruction, 0); });
    case Op::Shuffle: {
      const int width = operandType(instruction, 0).lanes;
      return byLanes(type, [&](int k) {
        return lane(instruction, instruction.pattern[k] / width, text(instruction.pattern[k] % width));
      });
    }
    case Op::Any:
      return join(
          mapped(counting(operandType(instruction, 0).lanes), [&](int k) { return lane(instruction, 0, text(k)); }),
          " | ");
    case Op::Load:
    case Op::Gather: {
      const Text bytes = loaded(instruction);
      return type.element == DType::Bool
                 ? comparison(text('(', bytes, ") != ", constant({DType::U8}, 0)), inMemory(type))
                 : bytes;
    }
    case Op::Get: return operand(instruction, 0);
    default: return forTarget(instruction);
  }
}

CPrinter::Text CPrinter::constant(Type type, uint64_t bits) const {
  const Scalar value{type.element, bits};
  if (type.element == DType::F32 || type.element == DType::F64) {
    if (!std::isfinite(value.real()))
      return reinterpreted(constant({integerOfSize(byteSize(type.element), false)}, bits), type);
    const Text digits =
        type.element == DType::F32 ? literalOf(static_cast<float>(value.real())) + 'f' : literalOf(value.real());
    return std::signbit(value.real()) ? '(' + digits + ')' : digits;
  }
  if (type.element == DType::Bool || (type.element == DType::I32 && value.integer() >= 0)) return text(bits);
  // The least integer has no literal of its own.
  const bool negative =
      isInteger(type.element) && isSigned(type.element) && value.integer() < 0 && value.integer() != INT64_MIN;
  return text("((", typeName(type), ')', negative ? text(value.integer()) : text(bits, 'u'), ')');
}

/// Vectors compare to all ones, in lanes as wide as their own.
CPrinter::Text CPrinter::comparison(const Text& test, Type operands) const {
  if (operands.lanes == 1) return test;
  return '-' + converted(test, integerOfSize(registerBytes(operands.element), true), {DType::I32, operands.lanes});
}

CPrinter::Text CPrinter::arithmetic(const Instruction& instruction) const {
  const Type type = instruction.type;
  const Type from = operandType(instruction, 0);
  const Text& a = operand(instruction, 0);
  const Text& b = names_[instruction.operands.back()];
  if (isComparison(instruction.function))
    return comparison(term(instruction, 0) + symbolOf(instruction.function) + term(instruction, 1), from);
  if (instruction.function == ScalarOp::Cast) {
    return type.element == DType::Bool ? comparison(a + " != " + constant({from.element}, 0), from)
                                       : converted(a, from.element, type);
  }
  if (instruction.function == ScalarOp::Select) {
    if (type.lanes == 1) return text(a, " ? ", operand(instruction, 1), " : ", b);
    return blended(converted('-' + a, DType::I32, {integerOfSize(registerBytes(type.element), true), type.lanes}),
                   operand(instruction, 1), b);
  }
  if (!isFloat(type.element)) return integerArithmetic(instruction);
  switch (instruction.function) {
    case ScalarOp::Neg: return '-' + a;
    case ScalarOp::Abs: return called("fabs", type, {a});
    case ScalarOp::Floor: return called("floor", type, {a});
    case ScalarOp::Ceil: return called("ceil", type, {a});
    case ScalarOp::Round: return called("rint", type, {a});
    case ScalarOp::Sqrt: return called("sqrt", type, {a});
    case ScalarOp::Div: return quotient(type, a, b);
    default: break;
  }
  // Contraction is switched off, so that only sums take it.
  for (const size_t position : {1, 0}) {
    const Instruction& product = kernel_.instructions[instruction.operands[position]];
    if (instruction.function == ScalarOp::Add && product.op == Op::Arithmetic && product.function == ScalarOp::Mul) {
      return called("fma", type, {operand(product, 0), operand(product, 1), operand(instruction, 1 - position)});
    }
  }
  return a + symbolOf(instruction.function) + b;
}

CPrinter::Text CPrinter::logic(const Instruction& instruction) const {
  return operand(instruction, 0) + symbolOf(instruction.function) + operand(instruction, 1);
}

CPrinter::Text CPrinter::integerArithmetic(const Instruction& instruction) const {
  using enum ScalarOp;
  const Type type = instruction.type;
  const ScalarOp function = instruction.function;
  const Text& a = operand(instruction, 0);
  const Text& b = names_[instruction.operands.back()];
  if (function == Min || function == Max) return called(function == Min ? "min" : "max", type, {a, b});
  if (type.element == DType::Bool && (function == And || function == Or)) return logic(instruction);
  if (function == Abs) return reinterpreted(called("abs", type, {a}), type);
  if (!wrapsAround(instruction)) return term(instruction, 0) + symbolOf(function) + term(instruction, 1);
  Text result = unsignedArithmetic(instruction);
  if (wrappingType(type) == type) return result;
  return type.lanes == 1 ? text('(', typeName(type), ")(", result, ')') : reinterpreted(result, type);
}

CPrinter::Text CPrinter::unsignedArithmetic(const Instruction& instruction) const {
  const Type type = instruction.type;
  const Type wrapping = wrappingType(type);
  const auto widened = [&](size_t position) {
    if (const auto number = bareNumber(kernel_, instruction, position)) return *number;
    const Text& earlier = unsigned_[instruction.operands[position]];
    if (!earlier.empty()) return earlier;
    const Text& value = operand(instruction, position);
    if (wrapping == type) return value;
    return type.lanes == 1 ? text('(', typeName(wrapping), ')', value) : reinterpreted(value, wrapping);
  };
  return instruction.function == ScalarOp::Neg ? '-' + widened(0)
                                               : widened(0) + symbolOf(instruction.function) + widened(1);
}

CPrinter::Text CPrinter::term(const Instruction& instruction, size_t position) const {
  return bareNumber(kernel_, instruction, position).value_or(operand(instruction, position));
}

CPrinter::Text CPrinter::loaded(const Instruction& instruction) const {
  const Type type = inMemory(instruction.type);
  const bool gathers = instruction.op == Op::Gather;
  const size_t mask = gathers ? 2 : 1;
  const bool masked = instruction.operands.size() > mask;
  const Text zero = constant({type.element}, 0);
  if (!gathers && type.lanes > 1 && (!masked || operandType(instruction, mask).lanes == 1)) {
    const Text run = loadedRun(instruction);
    return masked ? text(operand(instruction, mask), " ? ", run, " : ", vectorOf(type, Texts(type.lanes, zero))) : run;
  }
  return everyLane(type, [&](const Text& k) {
    const Text value = element(instruction.operands[0], gathers ? lane(instruction, 1, k) : k);
    return masked
               ? text('(', typeName({type.element}), ")(", lane(instruction, mask, k), " ? ", value, " : ", zero, ')')
               : value;
  });
}

void CPrinter::printStore(const Instruction& instruction) {
  const Type type = instruction.type;
  const bool scatters = instruction.op == Op::Scatter;
  const size_t position = scatters ? 2 : 1;
  const bool masked = instruction.operands.size() > position + 1;
  if (!scatters && !masked && type.lanes > 1) {
    const Text& value = operand(instruction, position);
    return storeRun(instruction, type.element == DType::Bool ? converted(value, DType::I32, inMemory(type)) : value);
  }
  forEveryLane(type.lanes, [&](const Text& k) {
    return text(masked ? "if (" + lane(instruction, position + 1, k) + ") " : "",
                element(instruction.operands[0], scatters ? lane(instruction, 1, k) : k), " = ",
                lane(instruction, position, k), ';');
  });
}

}  // namespace ingot
