#include "codegen/ir/kernel.hpp"

#include <array>
#include <functional>
#include <ostream>
#include <tuple>

#include "compiler/support/sequences.hpp"
#include "compiler/support/text.hpp"

namespace ingot::kernel {
namespace {

constexpr std::array kOpNames = {"constant",
                                 "ramp",
                                 "task",
                                 "first_task",
                                 "scalar",
                                 "buffer",
                                 "scratch",
                                 "zeros",
                                 "advance",
                                 "either",
                                 "arithmetic",
                                 "dot",
                                 "multiply_add",
                                 "reinterpret",
                                 "splat",
                                 "shuffle",
                                 "any",
                                 "load",
                                 "store",
                                 "gather",
                                 "scatter",
                                 "prefetch",
                                 "variable",
                                 "get",
                                 "set",
                                 "counter",
                                 "for",
                                 "if",
                                 "call",
                                 "fault",
                                 "hold_sums",
                                 "return_sums",
                                 "multiply_blocks",
                                 "multiply_parts",
                                 "thread",
                                 "leave",
                                 "barrier",
                                 "exchange",
                                 "uniform",
                                 "exp2",
                                 "reciprocal",
                                 "narrow",
                                 "copy_async",
                                 "commit_copies",
                                 "await_copies",
                                 "load_fragments",
                                 "multiply_fragments",
                                 "await_inputs",

                                 "publish_scratch",
                                 "start_multiplies",
                                 "multiply_tiles",
                                 "commit_multiplies",
                                 "await_multiplies",
                                 "init_signal",
                                 "keep_registers",
                                 "arrive",
                                 "expect_bytes",
                                 "await_signal",
                                 "copy_tile"};
static_assert(kOpNames.size() == static_cast<size_t>(Op::CopyTile) + 1);

void print(std::ostream& out, const Kernel& kernel, const Body& body, const std::string& indent) {
  for (const Id id : body) {
    const Instruction& instruction = kernel.instructions[id];
    const Type type = instruction.type;
    out << indent;
    if (!hasEffects(instruction.op)) out << '%' << id << " = ";
    instruction.op == Op::Arithmetic ? out << instruction.function
                                     : out << kOpNames[static_cast<size_t>(instruction.op)];
    if (!hasEffects(instruction.op)) out << ' ' << type.element << (type.lanes > 1 ? text('x', type.lanes) : "");
    for (const Id operand : instruction.operands) out << " %" << operand;
    if (instruction.op == Op::Constant) {
      out << ' ' << Scalar{type.element, static_cast<uint64_t>(instruction.immediate)};
    } else if (instruction.immediate != 0) {
      out << " #" << instruction.immediate;
    }
    if (!instruction.pattern.empty()) out << " [" << join(instruction.pattern) << ']';
    out << '\n';
    for (const Body& nested : instruction.bodies) {
      if (&nested != instruction.bodies.data() && !nested.empty()) out << indent << "else\n";
      print(out, kernel, nested, indent + "  ");
    }
  }
}

}  // namespace

const Instruction& Kernel::originOf(Id address) const {
  const Instruction& instruction = instructions[address];
  return instruction.op == Op::Advance ? originOf(instruction.operands[0]) : instruction;
}

bool Kernel::computesWith(DType type) const {
  const std::function<bool(const Body&)> holdsOne = [&](const Body& ids) {
    return std::ranges::any_of(ids, [&](Id id) {
      return instructions[id].type.element == type || std::ranges::any_of(instructions[id].bodies, holdsOne);
    });
  };
  return holdsOne(body);
}

std::string Kernel::handWrittenAs(const std::string& name) const { return replaced(handWritten, kOwnName, name); }
// Clang cannot default the comparison of a type that holds a vector of itself.
std::strong_ordering Kernel::operator<=>(const Kernel& other) const {
  const auto ownParts = [](const Kernel& kernel) {
    const auto& [code, start, parameters, scalarCount, faults, called, group, maps, source] = kernel;
    return std::tie(code, start, parameters, scalarCount, faults, group, maps, source);
  };
  if (const auto order = ownParts(*this) <=> ownParts(other); std::is_neq(order)) return order;
  return std::lexicographical_compare_three_way(callees.begin(), callees.end(), other.callees.begin(),
                                                other.callees.end(),
                                                [](const Kernel& a, const Kernel& b) { return a <=> b; });
}

bool Kernel::operator==(const Kernel& other) const { return std::is_eq(*this <=> other); }

bool hasEffects(Op op) {
  using enum Op;
  if (op <= Any) return false;
  return !contains(std::array{Load, Gather, Variable, Get, Counter, Thread, Exchange, Uniform, Exp2, Reciprocal, Narrow,
                              LoadFragments},
                   op);
}

std::ostream& operator<<(std::ostream& out, const Kernel& kernel) {
  print(out, kernel, kernel.body, "");
  for (size_t k = 0; k < kernel.callees.size(); ++k) out << "callee " << k << '\n' << kernel.callees[k];
  return out << kernel.handWritten;
}

std::ostream& operator<<(std::ostream& out, const Kernels& kernels) {
  for (size_t k = 0; k < kernels.size(); ++k) out << "kernel " << k << '\n' << kernels[k] << '\n';
  return out;
}

}  // namespace ingot::kernel
